import type { Destination } from '../../artifacts/save/destination.ts';
import type { saveTree, Tolerable } from '../../artifacts/save/save.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { Phase } from '../../channel/life.ts';
import { MOST_READINGS, REREAD_AFTER_MS } from '../../handover/protocol.ts';
import type { FinalState, Source } from '../../handover/source.ts';
import { traced } from '../../tracing/span.ts';
import { Truncated } from '../../tree/byte-reader.ts';
import type { Tree } from '../../tree/decoder.ts';
import { Changed, Missing, Unreadable } from '../../tree/decoder.ts';
import { digesting } from '../../tree/digest.ts';
import type { Survey } from '../../tree/format.ts';
import { isUnchanged } from '../../tree/format.ts';
import type { Outcome } from './outcome.ts';
import type { OutputPlan } from './plans.ts';

const VACANT = 'stored nothing, since the folder has no files; see the option empty-folders';

export interface OutputContext {
  log: Log;
  sleep: (ms: number) => Promise<void>;
  open: (plan: OutputPlan) => Promise<Destination>;
  save: typeof saveTree;
  /** Waits until there is memory for a tree of this size. */
  admit: (survey: Survey) => Promise<Disposable>;
  onOutcome: () => void;
}

interface Upload {
  survey: Survey;
  cancel: AbortController;
  isStored: Promise<boolean>;
}

/**
 * Keeps the stored copy of one output up with its source. While the step is stopping, each new state
 * is saved early. The last save ends any early one of another state, so an older state never lands
 * last. It reads the source again if that changed meanwhile, or if the store refused an option.
 */
export class Output {
  /** As things stand. Undefined while nothing is known. */
  outcome: Outcome | undefined;
  /** Whether its last save has ended, well or badly. */
  isSettled = false;
  readonly plan: OutputPlan;
  private readonly source: Source;
  private readonly context: OutputContext;
  private readonly refusals: Error[] = [];
  private destination: Promise<Destination> | undefined;
  private latest: Upload | undefined;
  private isClosing = false;

  constructor(plan: OutputPlan, source: Source, context: OutputContext) {
    this.plan = plan;
    this.source = source;
    this.context = context;
  }

  /** Loads the store's code while the command runs. A fault shows when there is something to save. */
  prepare(): void {
    this.open().catch(() => {});
  }

  /** Saves what is there now, in case there is no later chance. Never throws. */
  async saveEarly(): Promise<void> {
    try {
      // Where the store keeps only the first write, that has to be the last state.
      if ((await (await this.open()).canReplace?.()) === false) return;
      await using tree = await this.source.current();
      if (tree === undefined || this.isClosing || (await this.holds(tree))) return;
      if (!this.isClosing) await this.upload(tree, []);
    } catch (error) {
      await this.dropsRefusedOption(error);
      const fields = { artifact: this.plan.name, error: messageOf(error) };
      this.context.log.debug('failed to save an artifact early', fields);
    }
  }

  /** Gives the last save, which never throws. No early one starts from now on. */
  close(main: Phase): () => Promise<void> {
    this.isClosing = true;
    return async () => {
      try {
        // Not before its turn: this opens a pipe, and a step may have more outputs than descriptors.
        await this.saveLast(this.source.final(main));
      } catch (cause) {
        // An early upload that is still under way is now all that there will be.
        await this.latest?.isStored;
        const isOlderStored = this.outcome?.kind === 'stored';
        this.become({ plan: this.plan, kind: 'lost', cause, isOlderStored });
      }
      this.isSettled = true;
    };
  }

  /** In place of `close`, for one that this ending has no use for. */
  async skip(main: Phase): Promise<void> {
    this.isClosing = true;
    this.isSettled = true;
    this.source.final(main)[Symbol.dispose]();
    const { name, when } = this.plan;
    const message = `skipped an artifact that is saved only on ${when}`;
    if (when !== 'never') this.context.log.info(message, { artifact: name });
    await this.withdraw('skipped');
  }

  private async saveLast(state: FinalState): Promise<void> {
    const { path, isOptional, place } = this.plan;
    await using held = new AsyncDisposableStack();
    try {
      const isSureToBeSaved = this.plan.kind === 'artifact' && !isOptional;
      if (place.kind === 'nowhere' && isSureToBeSaved) throw place.fault;
      for (const open of state.ways) {
        try {
          await this.saveOneVersion(async () => held.use(await open()));
          break;
        } catch (error) {
          if (!(error instanceof Truncated) || open === state.ways.at(-1)) throw error;
        }
      }
    } catch (cause) {
      if (!(cause instanceof Unreadable || cause instanceof Truncated)) throw cause;
      if (cause instanceof Missing) await this.withdraw('optional');
      if (cause instanceof Missing && isOptional) return;
      const doing = cause instanceof Missing ? 'open' : 'read';
      throw new Error(`${doing} ${path}: ${cause.message}`, { cause });
    } finally {
      // Before the trees are closed, so that the emissary doesn't take that for a broken pipe.
      state[Symbol.dispose]();
    }
    if (state.shortfall() !== '') throw new Error(state.shortfall());
  }

  private async saveOneVersion(read: () => Promise<Tree | undefined>): Promise<void> {
    const { log, sleep } = this.context;
    // A file that is gone may have been renamed. In a second reading, it is one that comes and goes.
    const tolerates: Tolerable[] = ['grew', 'touched'];
    for (let readings = 1; ;) {
      try {
        const tree = await read();
        if (tree && !(await this.holds(tree))) await this.upload(tree, tolerates);
        return;
      } catch (error) {
        if (await this.dropsRefusedOption(error)) continue;
        if (!(error instanceof Changed) || readings++ === MOST_READINGS) throw error;
        log.info('reading an artifact again', { artifact: this.plan.name, cause: error.message });
        tolerates[2] = 'vanished';
        await sleep(REREAD_AFTER_MS);
      }
    }
  }

  private async dropsRefusedOption(error: unknown): Promise<boolean> {
    const refusal = (await this.open().catch(() => undefined))?.dropRefusedOption?.(error);
    return refusal !== undefined && this.refusals.push(refusal) > 0;
  }

  /** Whether the store has this very state. An upload of another state is ended first. */
  private async holds({ survey }: Tree): Promise<boolean> {
    const { latest } = this;
    if (latest === undefined) return false;
    const isSame = isUnchanged(latest.survey, survey);
    if (!isSame) latest.cancel.abort();
    return (await latest.isStored) && isSame;
  }

  private async withdraw(cause: 'optional' | 'skipped'): Promise<void> {
    this.latest?.cancel.abort();
    await this.latest?.isStored;
    this.become({ plan: this.plan, kind: 'absent', cause });
  }

  private upload(tree: Tree, tolerates: Tolerable[]): Promise<void> {
    const cancel = new AbortController();
    const storing = this.store(tree, tolerates, cancel.signal);
    const isStored = storing.then(
      () => true,
      () => false,
    );
    this.latest = { survey: tree.survey, cancel, isStored };
    return storing;
  }

  private async store(tree: Tree, tolerates: Tolerable[], signal: AbortSignal): Promise<void> {
    const { plan, refusals, isClosing: isLast } = this;
    const { log, admit, save } = this.context;
    const destination = await this.open();
    using _room = await admit(tree.survey);
    let digest: string | undefined;
    const wantsDigest = plan.kind === 'artifact' && plan.options.digestTo !== '';
    const read = wantsDigest ? digesting(tree, (hex) => (digest = hex)) : tree;
    const saving = (): Promise<void> =>
      save(read, destination, plan.packing, { name: plan.name, log, tolerates, isLast, signal });
    await (isLast && plan.packing.format !== 'none' ? traced('archiveArtifact', saving) : saving());
    if (!destination.isVacant?.()) return this.become({ plan, kind: 'stored', refusals, digest });
    log.warn(VACANT, { artifact: plan.name, location: destination.description });
    this.become({ plan, kind: 'absent', cause: 'empty' });
  }

  private become(outcome: Outcome): void {
    this.outcome = outcome;
    this.context.onOutcome();
  }

  private open(): Promise<Destination> {
    return (this.destination ??= this.context.open(this.plan));
  }
}
