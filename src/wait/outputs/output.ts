import { Meter } from '../../artifacts/meter.ts';
import type { Destination } from '../../artifacts/save/destination.ts';
import type { Packing } from '../../artifacts/save/pack.ts';
import { packInto } from '../../artifacts/save/pack.ts';
import { watchReading } from '../../artifacts/save/reading.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { Phase } from '../../channel/life.ts';
import type { Collection, Source } from '../../handover/source.ts';
import type { Reported } from '../../taskresult/report.ts';
import { traced } from '../../tracing/span.ts';
import { Truncated } from '../../tree/byte-reader.ts';
import type { Tree } from '../../tree/decoder.ts';
import { Missing, Unreadable } from '../../tree/decoder.ts';
import type { Survey } from '../../tree/format.ts';
import { isUnchanged } from '../../tree/format.ts';

const PERMISSION_FIX =
  "the step's user must be able to read it, and on a volume the executor's too";

/** An artifact or a log to save. */
export interface Plan {
  name: string;
  /** What messages call its source. */
  path: string;
  isOptional: boolean;
  source: Source;
  packing: Packing;
  /** Gives the place, and the form in which the output is reported once it is there. */
  locate: () => Promise<{ destination: Destination; reported: Reported }>;
}

export interface Surroundings {
  log: Log;
  onReported: () => void;
  /** Waits until there is memory for a tree of this size. */
  admit: (survey: Survey) => Promise<Disposable>;
}

interface Upload {
  survey: Survey;
  cancel: AbortController;
  isStored: Promise<boolean>;
}

/** Keeps the stored copy of one output up with its source. An older state never lands last. */
export class Output {
  /** Undefined until it is stored. */
  reported: Reported | undefined;
  readonly plan: Plan;
  private readonly around: Surroundings;
  private located: ReturnType<Plan['locate']> | undefined;
  private latest: Upload | undefined;
  private isClosing = false;

  constructor(plan: Plan, around: Surroundings) {
    this.plan = plan;
    this.around = around;
  }

  /** Loads the store's code while the command runs. A fault shows when there is something to save. */
  prepare(): void {
    this.locate().catch(() => {});
  }

  /** Saves what is there now, in case there is no later chance. Never throws. */
  async saveEarly(): Promise<void> {
    try {
      await using tree = await this.plan.source.glimpse();
      if (tree === undefined || this.isClosing || (await this.holds(tree))) return;
      if (!this.isClosing) await this.upload(tree, false);
    } catch (error) {
      const fields = { artifact: this.plan.name, error: messageOf(error) };
      this.around.log.debug('failed to save an artifact early', fields);
    }
  }

  /** Gives the last save, which throws what was lost and why. No early one starts from now on. */
  close(main: Phase): () => Promise<void> {
    this.isClosing = true;
    const collection = this.plan.source.collect(main);
    return async () => {
      try {
        await this.saveLast(collection);
      } finally {
        // An early upload that is still under way is now all that there will be.
        await this.latest?.isStored;
      }
    };
  }

  private async saveLast(collection: Collection): Promise<void> {
    const { path, isOptional } = this.plan;
    await using held = new AsyncDisposableStack();
    try {
      await this.tryEachWay(collection, held);
    } catch (cause) {
      if (!(cause instanceof Unreadable || cause instanceof Truncated)) throw cause;
      if (cause instanceof Missing) await this.withdraw();
      if (cause instanceof Missing && isOptional) return;
      const doing = cause instanceof Missing ? 'open' : 'read';
      const fix = cause.message.endsWith('permission denied') ? `; ${PERMISSION_FIX}` : '';
      throw new Error(`${doing} ${path}: ${cause.message}${fix}`, { cause });
    } finally {
      // Before the tree is closed, so that the emissary doesn't take that for a broken pipe.
      collection[Symbol.dispose]();
    }
    if (collection.shortfall() !== '') throw new Error(collection.shortfall());
  }

  private async tryEachWay({ ways }: Collection, held: AsyncDisposableStack): Promise<void> {
    for (const open of ways) {
      try {
        const tree = held.use(await open());
        if (tree && !(await this.holds(tree))) await this.upload(tree, true);
        return;
      } catch (error) {
        if (!(error instanceof Truncated) || open === ways.at(-1)) throw error;
      }
    }
  }

  /** Whether the store has this very state. An upload of another state is ended first. */
  private async holds({ survey }: Tree): Promise<boolean> {
    const { latest } = this;
    if (latest === undefined) return false;
    const isSame = isUnchanged(latest.survey, survey);
    if (!isSame) latest.cancel.abort();
    return (await latest.isStored) && isSame;
  }

  private async withdraw(): Promise<void> {
    this.latest?.cancel.abort();
    await this.latest?.isStored;
    this.reported = undefined;
    this.around.onReported();
  }

  private upload(tree: Tree, isLast: boolean): Promise<void> {
    const cancel = new AbortController();
    const storing = this.store(tree, isLast, cancel.signal);
    const isStored = storing.then(
      () => true,
      () => false,
    );
    this.latest = { survey: tree.survey, cancel, isStored };
    return storing;
  }

  private async store(tree: Tree, isLast: boolean, cancelled: AbortSignal): Promise<void> {
    const { name, packing } = this.plan;
    const { log, admit, onReported } = this.around;
    const { destination, reported } = await this.locate();
    using _room = await admit(tree.survey);
    using meter = new Meter(log, 'saving', name);
    meter.total = tree.survey.bytes;
    const reading = watchReading(tree, meter, cancelled);
    try {
      const pack = (): Promise<void> => packInto(destination, tree, reading.items, packing, isLast);
      await (isLast && packing.format !== 'none' ? traced('archiveArtifact', pack) : pack());
    } catch (cause) {
      const doing = `failed to save to ${destination.description}`;
      throw reading.failure ?? new Error(`${doing}: ${messageOf(cause)}`, { cause });
    }
    if (reading.leftOut > 0) {
      const fields = { artifact: name, count: String(reading.leftOut) };
      log.warn('left sockets, FIFOs and devices out', fields);
    }
    meter.summarize('saved', destination.description);
    this.reported = reported;
    onReported();
  }

  private locate(): ReturnType<Plan['locate']> {
    return (this.located ??= this.plan.locate());
  }
}
