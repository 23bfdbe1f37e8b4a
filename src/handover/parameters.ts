// Output parameters on their way from the main container to `wait`. The file is a series of
// records, each a line of JSON and then `size` bytes. An empty line ends it.
import { closeSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import type { FileContent } from '../base/files.ts';
import { readUserFile, writeAt } from '../base/files.ts';
import { field, numberOf, parseJson, textOf } from '../base/json.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { outputsFolder } from '../pod/paths.ts';
import type { Parameter } from '../pod/template.ts';

/** No API server takes a larger request. */
export const PARAMETER_LIMIT_BYTES = 3 * 1024 * 1024;
/** Set aside at the start, so that ordinary values get through a disk that fills up. */
const RESERVE_BYTES = 64 * 1024;
/** What each later record needs, at the least, to say why it has no value. */
const RECORD_ROOM_BYTES = 512;
const NEWLINE = 10;

export function reserveParameterSpace(paths: Paths): void {
  // If this fails, the hand-over may still find room.
  sharedVolume(paths).overwrite(`${parametersFile(paths)}.final`, Buffer.alloc(RESERVE_BYTES));
}

/** A `snapshot` is taken while a command is stopping, in case the container is killed outright. */
export function handOverParameters(
  paths: Paths,
  parameters: Parameter[],
  occasion: 'snapshot' | 'final',
): void {
  const draft = `${parametersFile(paths)}.${occasion}`;
  const fd = sharedVolume(paths).openForWriting(draft);
  try {
    let position = 0;
    let left = parameters.length;
    for (const parameter of parameters) {
      const content = readUserFile(parameter.path, PARAMETER_LIMIT_BYTES);
      left--;
      try {
        position = writeRecord(fd, position, parameter.name, content, left * RECORD_ROOM_BYTES);
      } catch (error) {
        const cause = `can't be copied to ${paths.shared}: ${reasonOf(error)}`;
        position = writeRecord(fd, position, parameter.name, { kind: 'refused', cause }, 0);
      }
    }
  } finally {
    closeSync(fd);
  }
  sharedVolume(paths).replace(draft, parametersFile(paths));
}

/** Gives the next record's position. The padding holds room for it, and ends the file till then. */
function writeRecord(
  fd: number,
  position: number,
  name: string,
  content: FileContent,
  padding: number,
): number {
  const bytes = content.kind === 'content' ? content.bytes : Buffer.alloc(0);
  const cause = content.kind === 'content' ? '' : content.cause;
  const header = JSON.stringify({ name, kind: content.kind, cause, size: bytes.length });
  const line = Buffer.from(`${header}\n`);
  const end = position + line.length + bytes.length;
  writeAt(fd, line, position);
  writeAt(fd, bytes, position + line.length);
  writeAt(fd, Buffer.from('\n'.repeat(padding + 1)), end);
  return end;
}

/** By name. Empty if nothing was handed over. */
export function receiveParameters(paths: Paths, count: number): Map<string, FileContent> {
  const received = new Map<string, FileContent>();
  const file = sharedVolume(paths).read(
    parametersFile(paths),
    count * PARAMETER_LIMIT_BYTES + RESERVE_BYTES,
  );
  if (file.kind !== 'content') return received;
  let rest = file.bytes;
  for (let end = rest.indexOf(NEWLINE); end > 0; end = rest.indexOf(NEWLINE)) {
    const header = parseJson(parametersFile(paths), rest.subarray(0, end).toString());
    const next = end + 1 + numberOf(field(header, 'size'));
    const kind = textOf(field(header, 'kind'));
    const cause = textOf(field(header, 'cause'));
    const name = textOf(field(header, 'name'));
    if (kind === 'content') received.set(name, { kind, bytes: rest.subarray(end + 1, next) });
    else received.set(name, { kind: kind === 'refused' ? 'refused' : 'unreadable', cause });
    rest = rest.subarray(Math.max(next, end + 1));
  }
  return received;
}

function parametersFile(paths: Paths): string {
  return `${outputsFolder(paths)}/parameters`;
}
