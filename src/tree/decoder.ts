import { setImmediate as turn } from 'node:timers/promises';
import type { Codecs } from '../base/codecs.ts';
import { crc32, FINISHED } from '../base/codecs.ts';
import type { Files } from '../osspecific/host.ts';
import { ByteReader } from './byte-reader.ts';
import { TreeEncoder } from './encoder.ts';
import type { Entry, Irregularity, Survey } from './format.ts';
import type { Bytes, Item } from './item.ts';
import { deflatedForms } from './item.ts';
import * as format from './format.ts';
import type { Selection } from './selection.ts';
import { failureAt } from './walk.ts';

const PIECE_BYTES = 256 * 1024;
const LARGEST_NOTE_BYTES = 64 * 1024;

/** A file or a folder that can be read once. The root is its first item. */
export interface Tree extends AsyncDisposable {
  survey: Survey;
  isFolder: boolean;
  /** What `onIrregular` throws ends the reading. */
  items: (onIrregular: OnIrregular) => AsyncIterable<Item>;
}

export type OnIrregular = (kind: Irregularity, name: Buffer) => void;
/** Reads the payload of a DEFLATED frame, and gives its plain bytes. */
type Inflate = (size: number) => Promise<Buffer>;

/** The fault lies with the step's files, not with the store. */
export class Unreadable extends Error {}
export class Missing extends Unreadable {}
/** Another reading may succeed. */
export class Changed extends Unreadable {}

interface Frame {
  type: number;
  size: number;
}

/** Reads a path of this container, by the same code as the emissary's. */
export function readTree(files: Files, path: string, selection?: Selection): Promise<Tree> {
  return decodeTree(encode(new TreeEncoder(files, path, selection)));
}

async function* encode(encoder: TreeEncoder): Bytes {
  const buffer = Buffer.allocUnsafeSlow(PIECE_BYTES);
  try {
    while (!encoder.isDone) {
      yield buffer.subarray(0, encoder.fill(buffer));
      await turn();
    }
  } finally {
    encoder.close();
  }
}

/** Throws Truncated, now or from the items, if the stream breaks off. DEFLATED takes `codecs`. */
export async function decodeTree(stream: Bytes, codecs?: Codecs): Promise<Tree> {
  const reader = new ByteReader(stream);
  const inflate = inflater(reader, codecs);
  const first = async (type: number): Promise<Buffer> =>
    payloadOf(reader, await next(reader, refuse, type));
  try {
    const survey = format.decodeSurvey(await first(format.SURVEY));
    const root = format.decodeEntry(await first(format.ENTRY));
    return {
      survey,
      isFolder: root.kind === 'folder',
      items: (onIrregular) => itemsFrom(root, reader, inflate, onIrregular),
      [Symbol.asyncDispose]: () => reader[Symbol.asyncDispose](),
    };
  } catch (error) {
    await reader[Symbol.asyncDispose]();
    throw error;
  }
}

/** For a reader that takes no change at all. */
export function refuse(kind: Irregularity, name: Buffer): void {
  if (kind === 'unmatched') return;
  const fix = 'stop whatever writes to it before the command ends';
  throw new Changed(failureAt(name, `changed while it was being read; ${fix}`).message);
}

async function* itemsFrom(
  root: Entry,
  reader: ByteReader,
  inflate: Inflate,
  onIrregular: OnIrregular,
): AsyncIterable<Item> {
  for (let entry = root; ;) {
    const content = contentOf(entry, reader, inflate, onIrregular);
    // Without `return`, so that a caller who stops early leaves the rest for the loop below.
    const unclosable = { next: () => content.next() };
    yield { ...entry, content: { [Symbol.asyncIterator]: () => unclosable } };
    while (!(await content.next()).done);
    const frame = await next(reader, onIrregular, format.ENTRY, format.END);
    if (frame.type === format.END) return;
    entry = format.decodeEntry(await payloadOf(reader, frame));
  }
}

async function* contentOf(
  entry: Entry,
  reader: ByteReader,
  inflate: Inflate,
  onIrregular: OnIrregular,
): AsyncGenerator<Buffer> {
  let sum = 0;
  let secondSum: number | undefined;
  for (let left = entry.size; left > 0;) {
    const { type, size } = await next(
      reader,
      onIrregular,
      format.DATA,
      format.DEFLATED,
      format.REREAD,
    );
    if (type === format.REREAD) {
      secondSum ??= 0;
      for await (const chunk of reader.take(size)) secondSum = crc32(chunk, secondSum);
      continue;
    }
    const inflated = type === format.DEFLATED ? await inflate(size) : undefined;
    if ((left -= inflated?.length ?? size) < 0) throw corrupt();
    if (secondSum !== undefined && secondSum !== sum) onIrregular('rewritten', entry.name);
    for await (const chunk of inflated ? [inflated] : reader.take(size)) {
      if (left > 0) sum = crc32(chunk, sum);
      yield chunk;
    }
  }
}

/** The step may have written these frames, so what is stored of them is what we have inflated. */
function inflater(reader: ByteReader, codecs: Codecs | undefined): Inflate {
  let buffers: [Buffer, Buffer] | undefined;
  return async (size) => {
    const room = format.DEFLATED_PIECE_BYTES;
    if (!codecs || size + codecs.endingBytes > room) throw corrupt();
    const [input, output] = (buffers ??= [Buffer.alloc(room), Buffer.alloc(room)]);
    let filled = 0;
    for await (const chunk of reader.take(size)) filled += chunk.copy(input, filled);
    const work = await codecs.reopen(input.subarray(0, size + codecs.endingBytes), output);
    if (work.outcome !== FINISHED) throw corrupt();
    const plain = output.subarray(0, work.made);
    deflatedForms.set(plain, input.subarray(0, work.taken));
    return plain;
  };
}

async function next(
  reader: ByteReader,
  onIrregular: OnIrregular,
  ...expected: number[]
): Promise<Frame> {
  for (;;) {
    const header = await reader.exactly(format.FRAME_HEADER_BYTES);
    const frame = { type: header.readUInt8(0), size: header.readUInt32LE(1) };
    if (expected.includes(frame.type)) return frame;
    const payload = await payloadOf(reader, frame);
    if (frame.type === format.MISSING) throw new Missing(payload.toString());
    if (frame.type === format.FAILED) throw new Unreadable(payload.toString());
    if (frame.type !== format.IRREGULAR) throw corrupt();
    const { kind, name } = format.decodeIrregularity(payload);
    onIrregular(kind, name);
  }
}

function payloadOf(reader: ByteReader, { size }: Frame): Promise<Buffer> {
  if (size > LARGEST_NOTE_BYTES) throw corrupt();
  return reader.exactly(size);
}

function corrupt(): Error {
  return new Unreadable('the copy from the main container is corrupt');
}
