import { setImmediate as turn } from 'node:timers/promises';
import type { Files } from '../osspecific/host.ts';
import { ByteReader } from './byte-reader.ts';
import { TreeEncoder } from './encoder.ts';
import type { Entry, Survey } from './format.ts';
import type { Bytes, Item } from './item.ts';
import * as format from './format.ts';

const PIECE_BYTES = 256 * 1024;
const LARGEST_NOTE_BYTES = 64 * 1024;

/** A file or a folder that can be read once. The root is its first item. */
export interface Tree extends AsyncDisposable {
  survey: Survey;
  isFolder: boolean;
  items: AsyncIterable<Item>;
}

/** The fault lies with the step's files, not with the store. */
export class Unreadable extends Error {}
export class Missing extends Unreadable {}

interface Frame {
  type: number;
  size: number;
}

/** Reads a path of this container, by the same code as the emissary's. */
export function readTree(files: Files, path: string): Promise<Tree> {
  return decodeTree(encode(new TreeEncoder(files, path)));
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

/** Throws Truncated, now or from the items, if the stream breaks off. */
export async function decodeTree(stream: Bytes): Promise<Tree> {
  const reader = new ByteReader(stream);
  try {
    const survey = format.decodeSurvey(await payloadOf(reader, await next(reader, format.SURVEY)));
    const root = format.decodeEntry(await payloadOf(reader, await next(reader, format.ENTRY)));
    return {
      survey,
      isFolder: root.kind === 'folder',
      items: itemsFrom(root, reader),
      [Symbol.asyncDispose]: () => reader[Symbol.asyncDispose](),
    };
  } catch (error) {
    await reader[Symbol.asyncDispose]();
    throw error;
  }
}

async function* itemsFrom(root: Entry, reader: ByteReader): AsyncIterable<Item> {
  for (let entry = root; ;) {
    let unannounced = entry.size;
    let frameEnd = reader.position;
    const nextData = async (): Promise<number> => {
      const { size } = await next(reader, format.DATA);
      unannounced -= size;
      frameEnd = reader.position + size;
      return size;
    };
    const content = async function* (): Bytes {
      while (unannounced > 0) yield* reader.take(await nextData());
    };
    yield { ...entry, content: content() };
    for (await reader.skipTo(frameEnd); unannounced > 0; await reader.skipTo(frameEnd)) {
      await nextData();
    }
    const frame = await next(reader, format.ENTRY, format.END);
    if (frame.type === format.END) return;
    entry = format.decodeEntry(await payloadOf(reader, frame));
  }
}

async function next(reader: ByteReader, ...expected: number[]): Promise<Frame> {
  const header = await reader.exactly(format.FRAME_HEADER_BYTES);
  const frame = { type: header.readUInt8(0), size: header.readUInt32LE(1) };
  if (expected.includes(frame.type)) return frame;
  if (frame.type !== format.FAILED && frame.type !== format.MISSING) throw corrupt();
  const cause = (await payloadOf(reader, frame)).toString();
  throw frame.type === format.MISSING ? new Missing(cause) : new Unreadable(cause);
}

function payloadOf(reader: ByteReader, { size }: Frame): Promise<Buffer> {
  if (size > LARGEST_NOTE_BYTES) throw corrupt();
  return reader.exactly(size);
}

function corrupt(): Error {
  return new Unreadable('the copy from the main container is corrupt');
}
