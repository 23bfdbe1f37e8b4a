import { createHash } from 'node:crypto';
import { TaskGroup } from '../../base/task-group.ts';
import type { Bytes } from '../../tree/item.ts';
import type { Part, Piece } from './manifest.ts';

const MIB = 2 ** 20;
/** Every store takes this much in one request. */
const PIECE_BYTES = 4 * MIB;
const PACK_BYTES = 2 * MIB;
/** A smaller file, or end of a file, shares a piece with others. */
const LEAST_OWN_BYTES = MIB / 4;
const UPLOADS_AT_ONCE = 8;

export interface PieceStore {
  has: (hash: string) => boolean;
  /** A chunk of `bytes` is copied before the next is asked for. */
  put: (piece: Piece, bytes: Bytes) => Promise<void>;
  /** Told of bytes that need not be sent. */
  onSpared: (count: number) => void;
}

/** Cuts the files of one save into pieces, and stores those that the store lacks. */
export class PieceWriter implements AsyncDisposable {
  /** Whole once `finish` has ended. */
  readonly pieces: Piece[] = [];
  private readonly store: PieceStore;
  private readonly numbers = new Map<string, number>();
  private readonly uploads = new TaskGroup(UPLOADS_AT_ONCE);
  private readonly stretch = Buffer.allocUnsafeSlow(PIECE_BYTES);
  private readonly pack = Buffer.allocUnsafeSlow(PACK_BYTES);
  private stretchBytes = 0;
  private packBytes = 0;
  private packNumber = -1;
  private parts: Part[] = [];
  private position = 0;
  private earlier = new Map<number, Piece>();

  constructor(store: PieceStore) {
    this.store = store;
  }

  /** The number of a piece that is in the store already. */
  numberOf(piece: Piece): number {
    const number = this.numbers.get(piece.hash) ?? this.pieces.push(piece) - 1;
    this.numbers.set(piece.hash, number);
    return number;
  }

  /** `earlier` are the whole pieces of the file's last version, by their places. So a log sends only its new end. */
  beginFile(earlier: Map<number, Piece>): void {
    this.parts = [];
    this.position = 0;
    this.earlier = earlier;
  }

  async write(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length;) {
      const count = bytes.copy(this.stretch, this.stretchBytes, at);
      at += count;
      this.stretchBytes += count;
      if (this.stretchBytes === PIECE_BYTES) await this.cutStretch();
    }
  }

  async endFile(): Promise<Part[]> {
    if (this.stretchBytes > 0) await this.cutStretch();
    return this.parts;
  }

  /** Resolves once the store has every piece. */
  async finish(): Promise<void> {
    await this.closePack();
    await this.uploads.finish();
  }

  /** Uploads that are under way are let end, since the next save may need their pieces. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.uploads[Symbol.asyncDispose]();
    for (const { buffer } of [this.stretch, this.pack]) buffer.transfer(0);
  }

  private async cutStretch(): Promise<void> {
    let rest = this.stretch.subarray(0, this.stretchBytes);
    this.stretchBytes = 0;
    const advance = (part: Part): void => {
      this.parts.push(part);
      this.position += part[2];
      rest = rest.subarray(part[2]);
    };
    for (let old; (old = this.earlier.get(this.position)) && old.size < rest.length;) {
      if (!this.store.has(old.hash) || hashOf(rest.subarray(0, old.size)) !== old.hash) break;
      this.store.onSpared(old.size);
      advance([this.numberOf(old), 0, old.size]);
    }
    if (rest.length >= LEAST_OWN_BYTES) {
      const piece = { hash: hashOf(rest), size: rest.length };
      await this.send(piece, rest);
      return advance([this.numberOf(piece), 0, rest.length]);
    }
    if (this.packBytes + rest.length > PACK_BYTES) await this.closePack();
    if (this.packBytes === 0) this.packNumber = this.pieces.push({ hash: '', size: 0 }) - 1;
    const start = this.packBytes;
    this.packBytes += rest.copy(this.pack, start);
    advance([this.packNumber, start, rest.length]);
  }

  private async closePack(): Promise<void> {
    if (this.packBytes === 0) return;
    const bytes = this.pack.subarray(0, this.packBytes);
    const piece = { hash: hashOf(bytes), size: bytes.length };
    await this.send(piece, bytes);
    this.pieces[this.packNumber] = piece;
    this.numbers.set(piece.hash, this.packNumber);
    this.packBytes = 0;
  }

  /** Resolves once `bytes` have been copied. Their upload goes on. */
  private async send(piece: Piece, bytes: Buffer): Promise<void> {
    if (this.numbers.has(piece.hash) || this.store.has(piece.hash))
      return this.store.onSpared(piece.size);
    const copied = Promise.withResolvers<void>();
    async function* once(): Bytes {
      yield bytes;
      copied.resolve();
    }
    await this.uploads.start(() => this.store.put(piece, once()).finally(copied.resolve));
    await copied.promise;
  }
}

function hashOf(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('hex');
}
