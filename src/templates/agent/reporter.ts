import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { timerDelay } from '../../base/timers.ts';
import { hasStatus, isTooLarge } from '../../kube/api.ts';
import { isTransient } from '../../net/transient.ts';
import { BODY_LIMIT_BYTES } from './fetch.ts';
import type { NodeResult } from './node-result.ts';

/** Merges results into `status.nodes`, in one try. */
type Patch = (nodes: object) => Promise<void>;

interface Entry {
  id: string;
  result: NodeResult;
  bytes: number;
  /** Lets the worker go on. */
  release: () => void;
}

/** Tasks that started together tend to end together. */
const GATHER_MS = 250;
const LEAST_PAUSE_MS = 100;
/** A larger result is sent alone, and its worker waits for that, which bounds the memory. */
const SMALL_BYTES = 64 * 1024;
/** etcd's usual limit. A smaller result that is refused may fit once the controller has taken others away. */
const OBJECT_LIMIT_BYTES = 1.5 * 1024 * 1024;
const ROUNDS_WITHOUT_ROOM = 12;
const REFUSED =
  'HTTP request completed successfully but an error occurred when patching its result';

/** Writes results to the task set: soon after a quiet spell, and otherwise at the patch rate. */
export class Reporter {
  private readonly patch: Patch;
  private readonly pauseMs: number;
  private readonly log: Log;
  private readonly pending = new Map<string, Entry>();
  private isRunning = false;
  private round: Promise<void> = Promise.resolve();
  private roundsSinceWrite = 0;

  constructor(patch: Patch, patchEveryMs: number, log: Log) {
    this.patch = patch;
    this.pauseMs = timerDelay(Math.max(patchEveryMs, LEAST_PAUSE_MS));
    this.log = log;
  }

  report(id: string, result: NodeResult): Promise<void> {
    const { promise, resolve: release } = Promise.withResolvers<void>();
    const bytes = Buffer.byteLength(JSON.stringify(result));
    // JSON makes up to six bytes of one, and sending them all costs time and memory.
    if (bytes > BODY_LIMIT_BYTES)
      return this.report(id, refusalOf(bytes, 'it is too large for the API server'));
    this.withdraw(id);
    this.pending.set(id, { id, result, bytes, release });
    if (bytes <= SMALL_BYTES) release();
    if (!this.isRunning) void this.keepSending();
    return promise;
  }

  withdraw(id: string): void {
    this.pending.get(id)?.release();
    this.pending.delete(id);
  }

  /** Tries once to send all that is pending. */
  flush(): Promise<void> {
    return (this.round = this.round.then(() => this.sendAll()));
  }

  private async keepSending(): Promise<void> {
    this.isRunning = true;
    this.roundsSinceWrite = 0;
    await sleep(Math.min(GATHER_MS, this.pauseMs));
    while (this.pending.size > 0) {
      await this.flush();
      await sleep(this.pauseMs);
    }
    this.isRunning = false;
  }

  private async sendAll(): Promise<void> {
    this.roundsSinceWrite++;
    const entries = [...this.pending.values()].sort((a, b) => a.bytes - b.bytes);
    const small = entries.filter(({ bytes }) => bytes <= SMALL_BYTES);
    try {
      if (small.length > 0) await this.sendOrSplit(small);
      for (const entry of entries.slice(small.length)) await this.sendOrSplit([entry]);
    } catch (error) {
      this.log.warn('failed to patch the task set, and will try again', {
        error: messageOf(error),
      });
    }
  }

  /** Halves a batch that is refused, until the result at fault is alone. Throws if no result is at fault. */
  private async sendOrSplit(batch: Entry[]): Promise<void> {
    const entries = batch.filter((entry) => this.pending.get(entry.id) === entry);
    const [first] = entries;
    if (first === undefined) return;
    try {
      await this.send(entries);
    } catch (error) {
      if (isTransient(error) || [401, 403, 409].some((status) => hasStatus(error, status)))
        throw error;
      if (entries.length === 1) return this.settleRefusal(first, error);
      await this.sendOrSplit(entries.slice(0, entries.length >> 1));
      await this.sendOrSplit(entries.slice(entries.length >> 1));
    }
  }

  private async settleRefusal(entry: Entry, error: unknown): Promise<void> {
    const mayFitLater = isTooLarge(error) && entry.bytes < OBJECT_LIMIT_BYTES;
    if (mayFitLater && this.roundsSinceWrite < ROUNDS_WITHOUT_ROOM) {
      throw new Error(`the task set has no room yet for ${entry.bytes} bytes`, { cause: error });
    }
    await this.send([entry], refusalOf(entry.bytes, messageOf(error)));
  }

  private async send(entries: Entry[], substitute?: NodeResult): Promise<void> {
    // The nulls clear what an earlier run of a plugin said.
    const nodes = entries.map(({ id, result }) => {
      const { phase, message = null, outputs = null } = substitute ?? result;
      return [id, { phase, message, outputs }];
    });
    await this.patch(Object.fromEntries(nodes));
    if (!substitute) this.roundsSinceWrite = 0;
    for (const entry of entries) if (this.pending.get(entry.id) === entry) this.withdraw(entry.id);
  }
}

function refusalOf(bytes: number, reason: string): NodeResult {
  return { phase: 'Error', message: `${REFUSED}: ${reason} (the result has ${bytes} bytes)` };
}
