import type { FSWatcher } from 'node:fs';
import { watch } from 'node:fs';
import { LOOK_EVERY_MS } from './life.ts';

/** Lets Node's side of the channel wait for files in some folders. */
export class Changes implements Disposable {
  private readonly listeners = new Set<() => void>();
  private readonly timer = setInterval(() => this.look(), LOOK_EVERY_MS);
  private readonly watchers: FSWatcher[] = [];

  constructor(folders: string[]) {
    for (const folder of folders) {
      try {
        this.watchers.push(watch(folder, () => this.look()).on('error', () => {}));
      } catch {
        // The node has no watches left.
      }
    }
  }

  /** Calls `listener` whenever something may have changed. */
  onChange(listener: () => void): void {
    this.listeners.add(listener);
  }

  /** Says whether `isDone` came true before any of `signals` was aborted. */
  until(isDone: () => boolean, ...signals: AbortSignal[]): Promise<boolean> {
    return new Promise((resolve) => {
      const check = (): void => {
        const done = isDone();
        if (!done && !signals.some((signal) => signal.aborted)) return;
        this.listeners.delete(check);
        for (const signal of signals) signal.removeEventListener('abort', check);
        resolve(done);
      };
      this.listeners.add(check);
      for (const signal of signals) signal.addEventListener('abort', check);
      check();
    });
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer);
    for (const watcher of this.watchers) watcher.close();
  }

  private look(): void {
    for (const listener of this.listeners) listener();
  }
}
