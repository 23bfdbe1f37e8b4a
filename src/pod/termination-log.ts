import { writeFileSync } from 'node:fs';
import { readTextOrEmpty } from '../base/files.ts';
import type { Log } from '../base/log.ts';
import { exitCodeOf } from './exit-codes.ts';
import type { Paths } from './paths.ts';

/** What the kubelet keeps of a termination log. */
const TERMINATION_LOG_BYTES = 4096;

/**
 * Says why a command failed, in the log and on the step's node, and gives its exit code.
 * A guest, such as `kill`, runs in another's container and leaves that one's message alone.
 */
export function reportFailure(error: Error, log: Log, paths: Paths, isGuest: boolean): number {
  const message = error.message.split('\n').join(' ');
  log.fatal(message);
  if (!isGuest || readTextOrEmpty(paths.terminationLog) === '') writeTerminationLog(paths, message);
  return exitCodeOf(error);
}

export function writeTerminationLog(paths: Paths, message: string): void {
  try {
    // The kubelet keeps the end of a longer text, and the cause stands at the start.
    writeFileSync(paths.terminationLog, Buffer.from(message).subarray(0, TERMINATION_LOG_BYTES));
  } catch {
    // Outside a pod there may be no such file. The log has the message too.
  }
}
