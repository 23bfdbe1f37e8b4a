import { locateCheckpoint } from '../../artifacts/checkpoint/locate.ts';
import type { Outlived } from '../../artifacts/checkpoint/series.ts';
import { Series } from '../../artifacts/checkpoint/series.ts';
import { messageOf, quote } from '../../base/errors.ts';
import { countdown } from '../../base/timers.ts';
import { formatElapsed } from '../../base/units.ts';
import type { Phase } from '../../channel/life.ts';
import { decodePair } from '../../handover/checkpoint/frames.ts';
import { GivenUp, QueueReceiver } from '../../handover/checkpoint/receive.ts';
import { ANNOTATION_PREFIX } from '../../pod/annotations.ts';
import { identifyStep } from '../../pod/identity.ts';
import type { Step } from '../step.ts';
import { openListable } from './listable.ts';
import type { ArtifactPlan } from './plans.ts';

const CLEAR_LIMIT_MS = 30_000;

/** Restores one checkpoint, and then stores each save that the emissary sends. No call throws. */
export class Checkpoint {
  private readonly step: Step;
  private readonly plan: ArtifactPlan;
  private readonly needless = new AbortController();
  private readonly running: Promise<void>;
  /** Undefined until the restore has ended well. */
  private series: Series | undefined;
  private obstacle = '';

  /** `isOver` says that the emissary sends no more. */
  constructor(step: Step, plan: ArtifactPlan, isOver: () => boolean) {
    this.step = step;
    this.plan = plan;
    this.running = this.run(() => this.needless.signal.aborted || isOver()).catch((error) =>
      this.warn('no more checkpoints will be saved', error),
    );
  }

  /** Waits for the last save, if the next attempt can have a use for it. */
  finish(main: Phase, hasSucceeded: boolean): Promise<void> {
    if (hasSucceeded || main !== 'exited' || this.series === undefined) this.needless.abort();
    return this.running;
  }

  /** For the message of a step whose emissary can't tell. Empty if the command never started. */
  describe(): string {
    const savedMs = this.series?.savedMs ?? -1;
    const [name, cause] = [quote(this.plan.name), this.obstacle && `: ${this.obstacle}`];
    if (savedMs <= 0) return savedMs === 0 ? `${name} has no checkpoint${cause}` : '';
    return `the checkpoint of ${name} is ${formatElapsed(Math.max(Date.now() - savedMs, 0))} old${cause}`;
  }

  async clear(): Promise<void> {
    using limit = countdown(CLEAR_LIMIT_MS);
    try {
      const context = { ...this.step.stores, signal: limit.signal };
      await this.series?.clear(
        await openListable(this.step, this.plan.home, 'checkpoints', context),
      );
    } catch (error) {
      this.warn('failed to delete the checkpoint', error);
    }
  }

  private async run(isOver: () => boolean): Promise<void> {
    const receiver = new QueueReceiver(this.step.paths, this.plan.index, isOver);
    await receiver.restore(async (sink) => {
      const claimed = await this.claim();
      const end = await claimed.restore(await this.outlived(receiver), sink);
      claimed.savedMs = end.savedMs;
      this.series = claimed;
      return end;
    });
    const { series } = this;
    if (series === undefined) return;
    await receiver.serve({
      save: async (messages) => {
        try {
          const then = await series.add(messages);
          this.obstacle = '';
          return then;
        } catch (error) {
          // Otherwise a file that is always written over in time would fill the store.
          if (error instanceof GivenUp && !isOver()) await series.prune();
          throw error;
        }
      },
      onFailure: (error) => {
        if (this.needless.signal.aborted) return;
        this.obstacle = messageOf(error);
        if (!(error instanceof GivenUp)) this.warn('failed to save a checkpoint', error);
      },
      onNote: (cause) => {
        this.obstacle = cause;
        this.warn(
          series.savedMs === 0 ? 'there is no checkpoint yet' : 'the checkpoint is not current',
          cause,
        );
      },
      onUnchanged: () => series.noteFailure(),
    });
  }

  private async claim(): Promise<Series> {
    const { step, plan } = this;
    const { template, stores, log } = step;
    const store = await openListable(step, plan.home, 'checkpoints', {
      ...stores,
      signal: this.needless.signal,
    });
    const [output, home] = [plan.place, plan.home].map((each) =>
      each.kind === 'store' ? each.location.key : undefined,
    );
    const place = await locateCheckpoint(store, {
      artifact: plan,
      template,
      identity: step.attempt && identifyStep(stores.env, template),
      keys: home === undefined ? undefined : { output: output ?? home, home },
    });
    if (place.unproven !== undefined) {
      const fix = `give the template a retryStrategy, or name the folder with ${ANNOTATION_PREFIX}${plan.name}.checkpoint-key`;
      const fields = { artifact: plan.name, location: store.describe(place.unproven), fix };
      log.warn("passed over a checkpoint that can't be proved to be this step's", fields);
    }
    // A cold storage class couldn't be read back.
    const series = new Series(store, place, plan.name, { tags: plan.storeOptions.tags }, log);
    await series.claim();
    return series;
  }

  private async outlived(receiver: QueueReceiver): Promise<Outlived> {
    let outlived = { files: 0, newest: 0 };
    for await (const message of receiver.request()) {
      const { first: files, second: newest } = decodePair(message);
      outlived = { files, newest };
    }
    const isOccupied = this.step.repository?.occupied.includes(this.plan.name);
    return isOccupied ? { files: 1, newest: Infinity } : outlived;
  }

  private warn(message: string, error: unknown): void {
    this.step.log.warn(message, { artifact: this.plan.name, error: messageOf(error) });
  }
}
