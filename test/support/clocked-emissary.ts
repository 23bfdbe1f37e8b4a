import { mkdirSync } from 'node:fs';
import { Inbox } from '../../src/emissary/inbox.ts';
import { podPaths } from '../../src/pod/paths.ts';
import { scratchFolder } from './process.ts';

/**
 * An inbox on a scratch folder, whose clock moves only while it sleeps. `at` schedules an action for
 * a time; the signal that it gives, if any, is sent to the emissary.
 */
export function clockedInbox(t, container = 'main') {
  const paths = podPaths(scratchFolder(t), container);
  for (const name of ['ctr/main', 'ctr/wait', `ctr/${container}`, 'handover', 'outputs']) {
    mkdirSync(`${paths.shared}/${name}`, { recursive: true });
  }
  let time = 0;
  const due = [];
  const host = {
    signs: { isHeld: () => false },
    watch() {},
    sleep(_reads, _writes, timeoutMs) {
      const next = due[0]?.time <= time + timeoutMs ? due.shift() : undefined;
      time = Math.max(time, next?.time ?? time + timeoutMs);
      if (time > 3_600_000) throw new Error('it waits for ever');
      const signal = next?.action();
      return { signals: typeof signal === 'number' ? [signal] : [], filesChanged: false };
    },
  };
  const inbox = new Inbox(host, paths, { container, graceMs: () => 30_000 }, () => time);
  const at = (when, action) => {
    due.push({ time: when, action });
    due.sort((a, b) => a.time - b.time);
  };
  return { inbox, paths, host, at };
}
