import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { ownEnvironment } from '../base/environment.ts';
import { STILL_RUNNING } from '../osspecific/host.ts';
import { Children, END_WITH_PARENT } from '../osspecific/linux/children.ts';
import { explainFailedStart } from '../osspecific/linux/locate.ts';
import { portableCopy } from '../osspecific/linux/portable-copy.ts';
import { openSignalSource, takeSignals } from '../osspecific/linux/signal-source.ts';
import { poll } from '../osspecific/linux/streams.ts';
import { sys_kill } from '../osspecific/linux/syscalls.ts';
import { SIGCHLD, SIGKILL, SIGURG } from '../osspecific/signals.ts';
import type { Paths } from '../pod/paths.ts';
import { AFTER_KILL_VARIABLE, FULL_PROGRAM_VARIABLE, LAUNCHER_VARIABLE } from '../pod/programs.ts';

/** The words that start this installation's Node program. Empty for the lone copy in a user's container. */
export function findFullProgram(paths: Paths): string[] {
  const named = ownEnvironment(FULL_PROGRAM_VARIABLE);
  const path = named === '' ? `${dirname(dirname(process.execPath))}/libexec/argoexec` : named;
  if (existsSync(path)) return [path];
  const copy = portableCopy(paths);
  return existsSync(copy.program) ? [copy.loader, '--library-path', copy.folder, copy.program] : [];
}

/** A resource's pod may have no `wait`, so nothing else would report its outputs after a kill. */
export function launchResource(program: string[], operands: Buffer[]): number {
  const exitCode = launch(program, operands);
  if (exitCode <= 128) return exitCode;
  process.env[AFTER_KILL_VARIABLE] = 'true';
  launch(program, operands);
  return exitCode;
}

/**
 * Runs the Node program as a child, and gives its exit code. Signals are held until it sends
 * SIGURG to say that its handlers are in place: until then they would end it, or be lost.
 */
export function launch(program: string[], operands: Buffer[]): number {
  const source = openSignalSource();
  const children = new Children();
  const words: Buffer[] = program.map((word) => Buffer.from(word));
  const path = Buffer.from(program[0] ?? '');
  process.env[LAUNCHER_VARIABLE] = String(process.pid);
  const pid = children.spawn(path, words.concat(operands), [0, 1, 2], END_WITH_PARENT);
  if (pid < 0) throw explainFailedStart(path, pid);

  let held: number[] = [];
  let isReady = false;
  while (children.exitCode() === STILL_RUNNING) {
    poll([source], [], -1);
    for (const signal of takeSignals(source)) {
      if (signal === SIGCHLD) children.reap();
      else if (signal === SIGURG) isReady = true;
      else held.push(signal === SIGKILL ? SIGURG : Math.abs(signal));
    }
    if (!isReady || children.exitCode() !== STILL_RUNNING) continue;
    for (const signal of held) sys_kill(pid, signal);
    held = [];
  }
  return children.exitCode();
}
