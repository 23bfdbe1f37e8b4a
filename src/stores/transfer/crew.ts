import { setMaxListeners } from 'node:events';
import type { StoreContext } from '../store.ts';

/** The tasks of one transfer. The first failure stops the others' retries. */
export class Crew {
  /** For the tasks: its signal fires on a failure, too. */
  readonly context: StoreContext;
  private readonly failure = new AbortController();
  private readonly running = new Set<Promise<void>>();

  constructor(context: StoreContext) {
    this.context = { ...context, signal: AbortSignal.any([context.signal, this.failure.signal]) };
    setMaxListeners(0, this.context.signal);
  }

  start(task: () => Promise<void>): void {
    const run: Promise<void> = task()
      .catch((error: unknown) => this.fail(error))
      .finally(() => this.running.delete(run));
    this.running.add(run);
  }

  fail(error: unknown): void {
    this.failure.abort(error);
  }

  /** Waits until fewer than `count` tasks run. Throws the first failure. */
  async fewerThan(count: number): Promise<void> {
    while (this.running.size >= count) await Promise.race(this.running);
    this.context.signal.throwIfAborted();
  }

  async settle(): Promise<void> {
    await Promise.all(this.running);
  }
}
