// A manifest is gzipped lines of JSON: a Header, and then a Listed for each entry in the order of a walk.
// What a release has stored in this form must be read by every later one.
import { createGunzip, gzipSync } from 'node:zlib';
import { messageOf, quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, itemsOf, numberOf, parseJson, textOf } from '../../base/json.ts';

const VERSION = 1;
const BATCH_CHARACTERS = 128 * 1024;

/** An object of a checkpoint is missing, or is not what was stored. An earlier generation may be whole. */
export class Damaged extends Error {}

export interface Piece {
  /** Its SHA-256, in hex. */
  hash: string;
  size: number;
}

export interface Header {
  /** The time of day at which the files were chosen. */
  savedMs: number;
  files: number;
  /** The latest `modified` of any file. */
  newest: number;
  pieces: Piece[];
}

/** A stretch of a file: the number of a piece in the header, and the start and size within that. */
export type Part = [piece: number, start: number, size: number];

export interface Listed {
  /** Empty for the root. */
  name: string;
  kind: 'file' | 'folder' | 'symlink';
  link: string;
  mode: number;
  uid: number;
  gid: number;
  /** Seconds since 1970. */
  modified: number;
  isLog: boolean;
  parts: Part[];
}

/** Its entries stay packed, since they may be many. */
export interface Manifest extends Header {
  bytes: Buffer;
}

export class ManifestWriter {
  private readonly members: Buffer[] = [];
  private batch = '';
  private files = 0;
  private newest = 0;

  add(entry: Listed): void {
    if (entry.kind === 'file') this.files++;
    if (entry.kind === 'file') this.newest = Math.max(this.newest, entry.modified);
    this.batch += `${JSON.stringify(entry)}\n`;
    if (this.batch.length > BATCH_CHARACTERS) this.flush();
  }

  finish(savedMs: number, pieces: Piece[]): Manifest {
    this.flush();
    const header = { savedMs, files: this.files, newest: this.newest, pieces };
    const first = gzipSync(`${JSON.stringify({ version: VERSION, ...header })}\n`);
    return { ...header, bytes: Buffer.concat([first, ...this.members]) };
  }

  private flush(): void {
    this.members.push(Buffer.from(gzipSync(this.batch)));
    this.batch = '';
  }
}

export async function readManifest(bytes: Buffer): Promise<Manifest> {
  for await (const json of linesOf(bytes)) {
    const version = numberOf(field(json, 'version'));
    if (version !== VERSION) throw new Error(`a later release stored it, in version ${version}`);
    const pieces = itemsOf(field(json, 'pieces')).map((piece) => ({
      hash: textOf(field(piece, 'hash')),
      size: numberOf(field(piece, 'size')),
    }));
    const number = (name: string): number => numberOf(field(json, name));
    return {
      savedMs: number('savedMs'),
      files: number('files'),
      newest: number('newest'),
      pieces,
      bytes,
    };
  }
  throw new Damaged('the manifest is empty');
}

export async function* entriesOf({ bytes, pieces, files }: Manifest): AsyncGenerator<Listed> {
  const lines = linesOf(bytes);
  await lines.next();
  let count = 0;
  for await (const json of lines) {
    const number = (name: string): number => numberOf(field(json, name));
    const [name, kind] = [textOf(field(json, 'name')), textOf(field(json, 'kind'))];
    const parts = itemsOf(field(json, 'parts')).map((part): Part => {
      const [piece = -1, start = 0, size = 0] = itemsOf(part).map(numberOf);
      return [piece, start, size];
    });
    const isOutside = parts.some(
      ([piece, start, size]) => !(start + size <= (pieces[piece]?.size ?? -1)),
    );
    if (isOutside || (kind !== 'file' && kind !== 'folder' && kind !== 'symlink')) {
      throw new Damaged(`the manifest's entry ${quote(name)} is corrupt`);
    }
    if (kind === 'file') count++;
    const [link, isLog] = [textOf(field(json, 'link')), flagOf(field(json, 'isLog'))];
    const [mode, uid, gid] = [number('mode'), number('uid'), number('gid')];
    yield { name, kind, link, mode, uid, gid, modified: number('modified'), isLog, parts };
  }
  if (count !== files) throw new Damaged('the manifest is cut short');
}

export function sizeOf({ parts }: Listed): number {
  return parts.reduce((sum, [, , size]) => sum + size, 0);
}

async function* linesOf(bytes: Buffer): AsyncGenerator<Json> {
  let rest = '';
  try {
    for await (const text of createGunzip().setEncoding('utf8').end(bytes)) {
      const lines = String(text).split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) yield parseJson('a line', line);
    }
  } catch (cause) {
    throw new Damaged(`the manifest is damaged: ${messageOf(cause)}`, { cause });
  }
}
