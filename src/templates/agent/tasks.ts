import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../../base/json.ts';
import { field, keysOf, textOf } from '../../base/json.ts';
import { Limiter } from '../../base/limiter.ts';
import type { Log } from '../../base/log.ts';
import { timerDelay } from '../../base/timers.ts';
import type { Outcome } from './node-result.ts';
import { isFinal } from './node-result.ts';
import type { Reporter } from './reporter.ts';

/** Never throws. */
type Run = (template: Json, signal: AbortSignal) => Promise<Outcome>;

/** Runs each task of the task set once, a limited number at a time. */
export class Tasks {
  private readonly run: Run;
  private readonly reporter: Reporter;
  private readonly log: Log;
  private readonly seen = new Set<string>();
  private readonly listed = new Map<string, AbortController>();
  private readonly workers: Limiter;

  constructor(run: Run, reporter: Reporter, workers: number, log: Log) {
    this.run = run;
    this.reporter = reporter;
    this.workers = new Limiter(workers);
    this.log = log;
  }

  /** Takes the task set's `spec.tasks` and `status.nodes`. */
  update(tasks: Json, nodes: Json): void {
    const ids = new Set(keysOf(tasks));
    for (const [id, controller] of this.listed) {
      if (ids.has(id)) continue;
      // The controller has ended the node, and would copy a late result over that.
      controller.abort();
      this.reporter.withdraw(id);
      this.listed.delete(id);
    }
    for (const id of ids.difference(this.seen)) {
      this.seen.add(id);
      // An earlier agent of this pod has run it.
      if (isFinal(textOf(field(field(nodes, id), 'phase')))) continue;
      const controller = new AbortController();
      this.listed.set(id, controller);
      void this.seeThrough(id, field(tasks, id), controller.signal);
    }
  }

  private async seeThrough(id: string, template: Json, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const requeueMs = await this.runOnce(id, template, signal);
      if (requeueMs === 0) return;
      await sleep(timerDelay(requeueMs), undefined, { signal }).catch(() => {});
    }
  }

  private async runOnce(id: string, template: Json, signal: AbortSignal): Promise<number> {
    using _worker = await this.workers.take();
    if (signal.aborted) return 0;
    const { result, requeueMs } = await this.run(template, signal);
    if (signal.aborted) return 0;
    this.log.info('ran a task', { nodeID: id, phase: result?.phase ?? '' });
    if (result) await this.reporter.report(id, result);
    return requeueMs;
  }
}
