import { setMaxListeners } from 'node:events';
import { Limiter } from './limiter.ts';

/** Tasks that run at once and fail together. Disposal cancels them, and waits until all have ended. */
export class TaskGroup implements AsyncDisposable {
  /** For the tasks. It fires with the first failure, too. */
  readonly signal: AbortSignal;
  private readonly failure = new AbortController();
  private readonly running = new Set<Promise<void>>();
  private readonly limiter: Limiter;

  constructor(most: number, signal?: AbortSignal) {
    this.limiter = new Limiter(most);
    this.signal = AbortSignal.any([this.failure.signal, ...(signal ? [signal] : [])]);
    setMaxListeners(0, this.signal);
  }

  /** Resolves once there was room and `task` has begun. After a failure it throws that instead. */
  async start(task: () => Promise<void>): Promise<void> {
    const share = await this.limiter.take();
    if (this.signal.aborted) {
      share[Symbol.dispose]();
      throw this.signal.reason;
    }
    const run: Promise<void> = Promise.try(task)
      .catch((error: unknown) => this.failure.abort(error))
      .finally(() => {
        this.running.delete(run);
        share[Symbol.dispose]();
      });
    this.running.add(run);
  }

  /** Waits for all that were started, and throws the first failure. */
  async finish(): Promise<void> {
    await Promise.all(this.running);
    this.signal.throwIfAborted();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.failure.abort(new Error('it was cancelled'));
    await Promise.all(this.running);
  }
}
