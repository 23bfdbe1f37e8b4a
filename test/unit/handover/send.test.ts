import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { beat } from '../../../src/channel/heartbeat.ts';
import { AGAIN, DONE, OwnState, REQUESTED } from '../../../src/handover/protocol.ts';
import { Sender } from '../../../src/handover/send.ts';
import { nodeFiles } from '../../../src/osspecific/node-files.ts';
import { SIGTERM } from '../../../src/osspecific/signals.ts';
import { readTemplate } from '../../../src/pod/template.ts';
import { clockedInbox } from '../../support/clocked-emissary.ts';
import { scratchFolder } from '../../support/process.ts';

/** A step with one artifact, where no pipe crosses to `wait`. */
function sending(t, more = {}) {
  const { inbox, paths, host, at } = clockedInbox(t);
  const path = join(scratchFolder(t), 'out');
  writeFileSync(path, 'first');
  const value = { container: {}, outputs: { artifacts: [{ name: 'out', path }] }, ...more };
  const context = {
    paths,
    container: 'main',
    log: { warn: (message) => expect.fail(message) },
    files: nodeFiles,
    signs: host.signs,
    heartbeat: inbox.heartbeat,
    now: inbox.now,
    pipes: { make() {}, openForWriting: () => -1 },
    watch() {},
    sleep: (writes, ms) => inbox.next([], writes, ms),
    killAt: () => inbox.killAt,
  };
  const sender = new Sender(context, readTemplate({ value, at: 'template' }));
  const copy = `${paths.shared}/outputs/artifact-0`;
  return {
    at,
    path,
    wait: new OwnState(paths, 'wait', 1),
    copy: () => (existsSync(copy) ? readFileSync(copy, 'latin1') : undefined),
    beatUntil(end) {
      for (let time = 0; time <= end; time += 1000) at(time, () => beat(paths, time));
    },
    /** Gives the time at which the container leaves, in whole seconds. */
    end(exitCode = 0) {
      sender.offer(exitCode);
      sender.send();
      sender.linger();
      return Math.floor(inbox.now() / 1000);
    },
  };
}

test('the container stays for as long as wait is at work', (t) => {
  const { at, wait, beatUntil, end } = sending(t);
  beatUntil(600_000);
  at(100, () => wait.setArtifact(0, REQUESTED));
  at(300_000, () => wait.setStage(DONE));
  expect(end()).toBe(300);
});

test('it leaves a copy and goes when wait has been silent for 5 s', (t) => {
  const { beatUntil, copy, end } = sending(t);
  beatUntil(10_000);
  expect([end(), copy()]).toEqual([15, expect.stringContaining('first')]);
});

test('it keeps half of the grace period for the copy', (t) => {
  const { at, beatUntil, copy, end } = sending(t);
  beatUntil(60_000);
  at(2000, () => SIGTERM);
  expect([end(), copy()]).toEqual([17, expect.stringContaining('first')]);
});

test('a container with a probe waits for nothing', (t) => {
  const { beatUntil, copy, end } = sending(t, { container: { livenessProbe: {} } });
  beatUntil(60_000);
  expect([end(), copy()]).toEqual([0, expect.stringContaining('first')]);
});

test('an artifact is read again when wait asks for that', (t) => {
  const { at, path, wait, beatUntil, copy, end } = sending(t);
  beatUntil(60_000);
  at(100, () => wait.setArtifact(0, REQUESTED));
  at(2000, () => void [writeFileSync(path, 'second'), wait.setArtifact(0, AGAIN)]);
  at(3000, () => wait.setArtifact(0, REQUESTED));
  at(4000, () => wait.setStage(DONE));
  expect([end(), copy()]).toEqual([4, expect.stringContaining('second')]);
});

test('one that is saved only on success is not copied after a failure', (t) => {
  const { copy, end } = sending(t, {
    metadata: { annotations: { 'argoexec-ts/out.when': 'success' } },
  });
  end(143);
  expect(copy()).toBeUndefined();
});
