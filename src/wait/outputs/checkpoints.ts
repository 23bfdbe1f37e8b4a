import { isUtf8 } from 'node:buffer';
import { locateCheckpoint } from '../../artifacts/checkpoint/locate.ts';
import { ROOT, Series } from '../../artifacts/checkpoint/series.ts';
import type { Destination } from '../../artifacts/save/destination.ts';
import { saveTree } from '../../artifacts/save/save.ts';
import { storeOptionsOf } from '../../artifacts/save/to-store.ts';
import { messageOf } from '../../base/errors.ts';
import { countdown } from '../../base/timers.ts';
import type { Phase } from '../../channel/life.ts';
import { CheckpointReceiver } from '../../handover/checkpoint/receive.ts';
import type { Tree } from '../../tree/decoder.ts';
import { Changed } from '../../tree/decoder.ts';
import type { Item } from '../../tree/item.ts';
import { failureAt } from '../../tree/walk.ts';
import type { Step } from '../step.ts';
import type { OutputContext } from './output.ts';
import type { ArtifactPlan } from './plans.ts';

/** Compression would take the processor from the command at each interval, and weights hardly shrink. */
const PACKING = { format: 'tar', level: 0, root: ROOT } as const;
const CLEAR_LIMIT_MS = 30_000;

/** Restores one checkpoint, and then stores each save that the emissary sends. No call throws. */
export class Checkpoint {
  private readonly step: Step;
  private readonly artifact: ArtifactPlan;
  private readonly admit: OutputContext['admit'];
  private readonly needless = new AbortController();
  private readonly running: Promise<void>;
  private remove: ((signal: AbortSignal) => Promise<void>) | undefined;

  /** `isOver` says that the emissary sends no more. */
  constructor(
    step: Step,
    artifact: ArtifactPlan,
    admit: OutputContext['admit'],
    isOver: () => boolean,
  ) {
    this.step = step;
    this.artifact = artifact;
    this.admit = admit;
    this.running = this.run(() => this.needless.signal.aborted || isOver()).catch((error) =>
      this.warn('no more checkpoints will be saved', error),
    );
  }

  /** Waits for the last save, if the next attempt can have a use for it. */
  finish(main: Phase, hasSucceeded: boolean): Promise<void> {
    const mayFollow = main === 'exited' && this.remove !== undefined;
    if (hasSucceeded || !mayFollow) this.needless.abort();
    return this.running;
  }

  async clear(): Promise<void> {
    using limit = countdown(CLEAR_LIMIT_MS);
    await this.remove?.(limit.signal).catch((error) =>
      this.warn('failed to delete the checkpoint', error),
    );
  }

  private async run(isOver: () => boolean): Promise<void> {
    const { step, artifact } = this;
    const receiver = new CheckpointReceiver(step.paths, artifact.index, isOver);
    const series = await receiver.restore(async (give) => {
      const context = { ...step.stores, signal: this.needless.signal };
      const { open, folder, node } = await locateCheckpoint(artifact, step.template, context, {
        ...step,
        ...step.repository,
      });
      // A cold storage class couldn't be read back.
      const { tags } = storeOptionsOf(artifact.options);
      const claimed = new Series(await open(context), folder, { tags }, step.log);
      await claimed.claim(node);
      const from = step.repository?.occupied.includes(artifact.name)
        ? undefined
        : await claimed.restore(give);
      const fields = { artifact: artifact.name, location: from ?? claimed.description };
      step.log.info(from ? 'restored a checkpoint' : 'found no checkpoint', fields);
      this.remove = async (signal) => claimed.clear(await open({ ...context, signal }));
      return claimed;
    });
    if (series === undefined) return;
    await receiver.serve({
      save: (tree) => this.save(tree, series),
      onFailure: (error) => {
        const isExpected = error instanceof Changed || this.needless.signal.aborted;
        if (!isExpected) this.warn('failed to save a checkpoint', error);
      },
      onNote: (cause) =>
        this.warn('the checkpoint is not current; the last good one stands', cause),
    });
  }

  private async save(tree: Tree, series: Series): Promise<void> {
    using _room = await this.admit(tree.survey);
    const destination: Destination = {
      description: series.description,
      writeFile: (bytes, expected) => series.add(bytes, expected),
      writeFolder: () => Promise.reject(new Error('a checkpoint is always an archive')),
    };
    const options = { name: this.artifact.name, log: this.step.log, tolerates: [], isLast: false };
    const items: Tree['items'] = (onIrregular) => withTextNames(tree.items(onIrregular));
    await saveTree({ ...tree, items }, destination, PACKING, options);
  }

  private warn(message: string, error: unknown): void {
    this.step.log.warn(message, { artifact: this.artifact.name, error: messageOf(error) });
  }
}

/** The shim can make files only by names that are text. */
async function* withTextNames(items: AsyncIterable<Item>): AsyncIterable<Item> {
  for await (const item of items) {
    if (!isUtf8(item.name) || !isUtf8(item.link)) throw failureAt(item.name, 'is not UTF-8');
    yield item;
  }
}
