import { readStdoutTail } from '../../channel/stdout-tail.ts';
import { system } from '../../osspecific/system.ts';
import type { Paths } from '../../pod/paths.ts';

const RESULT_LIMIT_BYTES = 256 * 1024;
const LONGEST_LINE_ENDING = 2;

/** The end of the command's standard output. Undefined if the command never started. */
export function collectResult(paths: Paths): string | undefined {
  const tail = readStdoutTail(paths, RESULT_LIMIT_BYTES + LONGEST_LINE_ENDING);
  if (tail === undefined) return undefined;
  if (tail.failure !== '') throw new Error(tail.failure);
  if (tail.bytes.length <= RESULT_LIMIT_BYTES) {
    return system.trimValue(tail.bytes.toString());
  }
  // The limit counts bytes, and Latin-1 has one character for each.
  const trimmed = system.trimValue(tail.bytes.toString('latin1'));
  return Buffer.from(trimmed.slice(-RESULT_LIMIT_BYTES), 'latin1').toString();
}
