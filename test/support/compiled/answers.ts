// Runs both in Node and, through main.ts, compiled by scriptc. So it is typed.
import { writeFileSync } from 'node:fs';
import { messageOf } from '../../../src/base/errors.ts';
import { patternsOf } from '../../../src/emissary/mask/forms.ts';
import { Mask } from '../../../src/emissary/mask/mask.ts';
import type { Files } from '../../../src/osspecific/host.ts';
import { readInnerGlobs } from '../../../src/pod/lists.ts';
import { TreeEncoder } from '../../../src/tree/encoder.ts';
import { judge } from '../../../src/tree/selection.ts';

/** A question is its kind, and then one or two lists of words. */
export function answer(kind: string, first: string[], second: string[], files: Files): string {
  if (kind === 'mask') return mask(first, second);
  if (kind === 'list') return list(first[0] ?? '');
  const selection = { include: second.slice(0, 1), exclude: second.slice(1) };
  if (kind === 'judge') return first.map((name): string => judge(selection, name)).join(' ');
  const encoder = new TreeEncoder(files, first[0] ?? '', selection);
  const parts: Buffer[] = [];
  while (!encoder.isDone) {
    const buffer = Buffer.alloc(100_000);
    parts.push(buffer.subarray(0, encoder.fill(buffer)));
  }
  writeFileSync(first[1] ?? '', Buffer.concat(parts));
  return '';
}

/** All is in hex. An empty write stands for a pause. */
function mask(secrets: string[], writes: string[]): string {
  const patterns = patternsOf(secrets.map((secret): Buffer => Buffer.from(secret, 'hex')));
  if (patterns === undefined) return 'nothing to mask';
  const stream = new Mask(patterns);
  const shown: Buffer[] = [];
  for (const write of writes) {
    if (write !== '') shown.push(stream.push(Buffer.from(write, 'hex')));
    else if (stream.canRelease()) shown.push(stream.release());
  }
  shown.push(stream.finish());
  return shown.map((part) => part.toString('hex')).join(' ');
}

function list(text: string): string {
  try {
    return readInnerGlobs({ subject: 'list', text }).join('\n');
  } catch (error) {
    return `refused: ${messageOf(error)}`;
  }
}
