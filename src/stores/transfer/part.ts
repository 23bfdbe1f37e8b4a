import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { reasonOf } from '../../base/errors.ts';
import { noteGarbage } from '../../base/garbage.ts';
import { contentOf } from '../content.ts';
import type { Content } from '../driver.ts';
import type { Budget } from './budget.ts';
import { BLOCK_SIZE } from './budget.ts';

export interface Room {
  /** Bytes that have a share of the budget. */
  reserved: number;
  /** Bytes that may be in memory. The rest go to a file in `folder`. */
  most: number;
  folder: string;
}

/** Bytes that are kept until the store has them, so that they can be sent again. */
export class Part implements Disposable {
  size = 0;
  private readonly budget: Budget;
  private readonly room: Room;
  private readonly shares: Disposable[];
  private readonly blocks: Buffer[] = [];
  private inMemory = 0;
  private spill: number | undefined;

  constructor(budget: Budget, share: Disposable, room: Room) {
    this.budget = budget;
    this.shares = [share];
    this.room = room;
  }

  append(chunk: Buffer): void {
    this.size += chunk.length;
    let rest = chunk;
    while (rest.length > 0 && this.inMemory < this.room.most) {
      const offset = this.inMemory % BLOCK_SIZE;
      const copied = rest.copy((offset > 0 && this.blocks.at(-1)) || this.addBlock(), offset);
      this.inMemory += copied;
      rest = rest.subarray(copied);
    }
    if (rest.length > 0) this.overflow(rest);
  }

  /** The bytes from `start` up to `end`. */
  content(start = 0, end = this.size): Content {
    return contentOf(end - start, () => this.chunks(start, end));
  }

  [Symbol.dispose](): void {
    this.budget.returnBlocks(this.blocks.splice(0));
    for (const share of this.shares.splice(0)) share[Symbol.dispose]();
    if (this.spill !== undefined) closeSync(this.spill);
    this.spill = undefined;
  }

  private addBlock(): Buffer {
    if (this.inMemory >= this.room.reserved) this.shares.push(this.budget.overdraw(BLOCK_SIZE));
    const block = this.budget.takeBlock();
    this.blocks.push(block);
    return block;
  }

  private overflow(bytes: Buffer): void {
    try {
      if (this.spill === undefined) {
        const path = join(this.room.folder, `argoexec-${randomUUID()}`);
        this.spill = openSync(path, 'wx+', 0o600);
        rmSync(path);
      }
      writeFileSync(this.spill, bytes);
    } catch (error) {
      const doing = `failed to keep a large upload in ${this.room.folder}`;
      throw new Error(`${doing}: ${reasonOf(error)}`, { cause: error });
    }
  }

  private *chunks(start: number, end: number): Generator<Buffer> {
    for (const [index, block] of this.blocks.entries()) {
      const from = Math.max(start - index * BLOCK_SIZE, 0);
      const to = Math.min(Math.min(end, this.inMemory) - index * BLOCK_SIZE, BLOCK_SIZE);
      if (from < to) yield block.subarray(from, to);
    }
    if (this.spill === undefined) return;
    const buffer = Buffer.allocUnsafeSlow(BLOCK_SIZE);
    for (let at = Math.max(start, this.inMemory); at < end;) {
      const count = readSync(
        this.spill,
        buffer,
        0,
        Math.min(BLOCK_SIZE, end - at),
        at - this.inMemory,
      );
      if (count === 0) throw new Error('the copy of an upload was cut short');
      at += count;
      yield buffer.subarray(0, count);
    }
    noteGarbage(BLOCK_SIZE);
  }
}
