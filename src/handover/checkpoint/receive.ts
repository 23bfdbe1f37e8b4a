import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import { Limiter } from '../../base/limiter.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Entry } from '../../tree/format.ts';
import { DATA, encodeEntry, END, ENTRY, FRAME_HEADER_BYTES, framed } from '../../tree/format.ts';
import type { Bytes, Item } from '../../tree/item.ts';
import { NOTHING } from '../../tree/item.ts';
import { encodePair, LOG, SEEK } from './frames.ts';
import { FAILED, LAST, NONE, NOTE, PART, Queue, STORED, UNCHANGED } from './queue.ts';

const LONGEST_NOTE_BYTES = 4096;

/** The emissary has given a request or a save up. The message is its cause. */
export class GivenUp extends Error {}

/** Where a restore goes. A root entry starts it afresh. */
export interface RestoreSink {
  /** The entries, each with its content. */
  items: (items: AsyncIterable<Item>) => Promise<void>;
  entry: (entry: Entry, isLog: boolean) => Promise<void>;
  /** Bytes of the file that was entry number `index`. Calls may overlap. */
  bytes: (index: number, position: number, bytes: Buffer) => Promise<void>;
}

export interface RestoreEnd {
  /** One of the outcomes in frames.ts. */
  outcome: number;
  savedMs: number;
}

export interface Saving {
  /** May give what is to be done once the emissary knows that the save is stored. */
  save: (messages: Bytes) => Promise<(() => Promise<void>) | void>;
  onFailure: (error: unknown) => void;
  /** Gets the reason why no save has gone through for a while. */
  onNote?: (cause: string) => void;
  onUnchanged?: () => Promise<void>;
}

/** The side of `wait`, for one checkpoint or cache. */
export class QueueReceiver {
  private readonly queue: Queue;
  private readonly isEmissaryGone: () => boolean;
  private readonly turns = new Limiter(1);
  private filled = 0;

  constructor(paths: Paths, index: number, isEmissaryGone: () => boolean) {
    this.queue = new Queue(paths, index, 'wait');
    this.isEmissaryGone = isEmissaryGone;
  }

  /** The emissary's first messages. */
  async *request(): Bytes {
    yield* this.parts(await this.next());
  }

  /** Lets the command start once `load` has ended. If that fails, the emissary gets the cause. */
  async restore(load: (sink: RestoreSink) => Promise<RestoreEnd>): Promise<void> {
    const entry: RestoreSink['entry'] = async (each, isLog) => {
      await this.put(ENTRY, encodeEntry(each));
      if (isLog) await this.put(LOG, NOTHING);
    };
    const sink: RestoreSink = {
      entry,
      items: async (items) => {
        for await (const item of items) {
          await entry(item, false);
          for await (const chunk of item.content) await this.putData(chunk);
        }
      },
      bytes: async (index, position, bytes) => {
        using _turn = await this.turns.take();
        await this.put(SEEK, encodePair(index, position));
        await this.putData(bytes);
      },
    };
    try {
      const { outcome, savedMs } = await load(sink);
      await this.put(END, encodePair(outcome, savedMs));
      this.queue.send(LAST, this.filled);
    } catch (error) {
      this.queue.fail(messageOf(error));
    }
  }

  /** Takes each save until the emissary is done. */
  async serve({ save, onFailure, onNote, onUnchanged }: Saving): Promise<void> {
    for (let type; (type = await this.next()) !== NONE;) {
      if (type === NOTE) onNote?.(this.queue.payload.toString('utf8', 0, LONGEST_NOTE_BYTES));
      if (type === UNCHANGED) await onUnchanged?.();
      if (type === NOTE || type === UNCHANGED) continue;
      const parts = this.parts(type);
      try {
        // Without `return`, so that the rest is left for the loop below.
        const then = await save({ [Symbol.asyncIterator]: () => ({ next: () => parts.next() }) });
        if (this.queue.tell(STORED, '')) await then?.();
        else this.queue.fail('');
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
    else {
      const cause = this.queue.payload.toString('utf8', 0, LONGEST_NOTE_BYTES);
      throw new GivenUp(type === FAILED ? cause : 'main has ended');
    }
  }

  /** NONE once no more can come. */
  private async next(): Promise<number> {
    for (await turn(); ; await sleep(this.queue.pauseMs())) {
      const isOver = this.isEmissaryGone();
      const type = this.queue.receive();
      if (type !== NONE || isOver) return type;
    }
  }

  private room(): number {
    return this.queue.draft().length - this.filled - FRAME_HEADER_BYTES;
  }

  private async put(type: number, payload: Buffer): Promise<void> {
    if (payload.length > this.room()) await this.flush();
    const room = this.queue.draft().subarray(this.filled);
    this.filled += framed(room, type, payload.copy(room, FRAME_HEADER_BYTES));
  }

  /** A message holds whole frames, so content is cut into as many as it takes. */
  private async putData(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length;) {
      if (this.room() <= 0) await this.flush();
      await this.put(DATA, bytes.subarray(at, (at += this.room())));
    }
  }

  private async flush(): Promise<void> {
    while (!this.queue.hasRoom()) {
      if (this.isEmissaryGone()) throw new GivenUp('main has ended');
      await sleep(this.queue.pauseMs());
    }
    this.queue.send(PART, this.filled);
    this.filled = 0;
  }
}
