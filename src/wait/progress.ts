import { closeSync, fstatSync, readSync } from 'node:fs';
import { dirname } from 'node:path';
import { every } from '../base/timers.ts';
import { beneath } from '../osspecific/volumes.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import type { Step } from './step.ts';

/** A command may append to the file for days. */
const TAIL_BYTES = 4096;

/** Reports the last valid line of the progress file, when it has changed. */
export function reportProgress({ progress: settings }: Step, result: TaskResult): Disposable {
  const timers = new DisposableStack();
  if (settings === undefined) return timers;
  let progress: string | undefined;
  timers.use(
    every(settings.readEveryMs, () => (progress = readProgress(settings.file) ?? progress)),
  );
  timers.use(every(settings.reportEveryMs, () => progress && result.report({ progress })));
  return timers;
}

/** Undefined unless the last line that isn't blank is a valid `N/M`: the controller can't parse others. */
export function readProgress(file: string): string | undefined {
  const line = readTail(file).trim().split('\n').at(-1) ?? '';
  const [, done, total] = /^(\d{1,15})\/(\d{1,15})$/.exec(line.trim()) ?? [];
  const isValid = Number(total) > 0 && Number(done) <= Number(total);
  return isValid ? `${Number(done)}/${Number(total)}` : undefined;
}

function readTail(file: string): string {
  let fd: number | undefined;
  try {
    fd = beneath(dirname(file)).open(file);
    const bytes = Buffer.alloc(TAIL_BYTES);
    const start = Math.max(0, fstatSync(fd).size - TAIL_BYTES);
    return bytes.toString('utf8', 0, readSync(fd, bytes, 0, TAIL_BYTES, start));
  } catch {
    return '';
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
