import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Tree } from '../../tree/decoder.ts';
import { Changed, decodeTree } from '../../tree/decoder.ts';
import * as format from '../../tree/format.ts';
import type { Item } from '../../tree/item.ts';
import { FAILED, LAST, NONE, NOTE, PART, Queue, STORED } from './queue.ts';

const LONGEST_NOTE_BYTES = 4096;

export interface Saving {
  save: (tree: Tree) => Promise<void>;
  onFailure: (error: unknown) => void;
  /** Gets the reason why no save has gone through for a while. */
  onNote: (cause: string) => void;
}

/** The side of `wait`, for one checkpoint. */
export class CheckpointReceiver {
  private readonly queue: Queue;
  private readonly isEmissaryGone: () => boolean;
  private filled = 0;

  constructor(paths: Paths, index: number, isEmissaryGone: () => boolean) {
    this.queue = new Queue(paths, index, 'wait');
    this.isEmissaryGone = isEmissaryGone;
  }

  /**
   * Lets the command start once `load` has ended, or makes it fail and gives undefined. `load` may
   * call `give` again to start afresh.
   */
  async restore<T>(
    load: (give: (items: AsyncIterable<Item>) => Promise<void>) => Promise<T>,
  ): Promise<T | undefined> {
    try {
      const loaded = await load(async (items) => {
        for await (const item of items) {
          await this.put(format.ENTRY, format.encodeEntry(item), true);
          for await (const chunk of item.content) await this.put(format.DATA, chunk, false);
        }
      });
      this.queue.send(LAST, this.filled);
      return loaded;
    } catch (error) {
      this.queue.fail(messageOf(error));
      return undefined;
    }
  }

  /** Takes each save until the emissary is done. */
  async serve({ save, onFailure, onNote }: Saving): Promise<void> {
    for (let type; (type = await this.next()) !== NONE;) {
      if (type === NOTE) {
        onNote(this.queue.payload.toString('utf8', 0, LONGEST_NOTE_BYTES));
        continue;
      }
      const parts = this.parts(type);
      try {
        // Without `return`, so that the rest is left for the loop below.
        const stream = { [Symbol.asyncIterator]: () => ({ next: () => parts.next() }) };
        await save(await decodeTree(stream));
        if (!this.queue.tell(STORED, '')) this.queue.fail('');
      } catch (error) {
        onFailure(error);
        this.queue.fail(messageOf(error));
      }
      while (!(await parts.next().catch(() => ({ done: true }))).done);
    }
  }

  private async *parts(first: number): AsyncGenerator<Buffer> {
    let type = first;
    for (; type === PART; type = await this.next()) yield this.queue.payload;
    if (type === LAST) yield this.queue.payload;
    else throw new Changed(type === FAILED ? this.queue.payload.toString() : 'main has ended');
  }

  /** NONE once no more can come. */
  private async next(): Promise<number> {
    for (await turn(); ; await sleep(this.queue.pauseMs())) {
      const isOver = this.isEmissaryGone();
      const type = this.queue.receive();
      if (type !== NONE || isOver) return type;
    }
  }

  /** A message holds whole frames, so content is cut into as many as it takes. */
  private async put(type: number, bytes: Buffer, isOneFrame: boolean): Promise<void> {
    for (let rest = bytes; rest.length > 0;) {
      const room = this.queue.draft().subarray(this.filled);
      const size = Math.min(rest.length, room.length - format.FRAME_HEADER_BYTES);
      if (size < (isOneFrame ? rest.length : 1)) {
        await this.flush();
        continue;
      }
      format.framed(room, type, size);
      rest.copy(room, format.FRAME_HEADER_BYTES, 0, size);
      this.filled += format.FRAME_HEADER_BYTES + size;
      rest = rest.subarray(size);
    }
  }

  private async flush(): Promise<void> {
    while (!this.queue.hasRoom()) {
      if (this.isEmissaryGone()) throw new Error('the main container has ended');
      await sleep(this.queue.pauseMs());
    }
    this.queue.send(PART, this.filled);
    this.filled = 0;
  }
}
