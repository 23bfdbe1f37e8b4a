import type { Destination } from '../../artifacts/save/destination.ts';
import type { Packing } from '../../artifacts/save/pack.ts';
import { saveTree } from '../../artifacts/save/save.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { Phase } from '../../channel/life.ts';
import type { FinalState, Source } from '../../handover/source.ts';
import type { ArtifactOptions } from '../../pod/artifact-options.ts';
import type { Reported } from '../../taskresult/report.ts';
import { traced } from '../../tracing/span.ts';
import { Truncated } from '../../tree/byte-reader.ts';
import type { Tree } from '../../tree/decoder.ts';
import { Missing, Unreadable } from '../../tree/decoder.ts';
import type { Survey } from '../../tree/format.ts';
import { isUnchanged } from '../../tree/format.ts';

const PERMISSION_FIX =
  "the step's user must be able to read it, and on a volume the executor's too";

const VACANT = 'stored nothing, since the folder has no files; see the option empty-folders';

/** An artifact or a log to save. */
export interface Plan {
  name: string;
  /** What messages call its source. */
  path: string;
  isOptional: boolean;
  source: Source;
  when: ArtifactOptions['when'];
  packing: Packing;
  /** The default is `saveTree`. */
  save?: typeof saveTree;
  /** Gives the place, and the form in which the output is reported once it is there. */
  locate: () => Promise<{ destination: Destination; reported: Reported }>;
}

export interface Surroundings {
  log: Log;
  isStrict: boolean;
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
  /** Whether its last save has ended, well or badly. */
  isSettled = false;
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
      // Where the store keeps only the first write, that has to be the last state.
      if ((await (await this.locate()).destination.canReplace?.()) === false) return;
      await using tree = await this.plan.source.current();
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
    return async () => {
      try {
        // Not before its turn: this opens a pipe, and a step may have more outputs than descriptors.
        await this.saveLast(this.plan.source.final(main));
      } finally {
        // An early upload that is still under way is now all that there will be.
        await this.latest?.isStored;
        this.isSettled = true;
      }
    };
  }

  /** In place of `close`, for one that this ending has no use for. */
  async skip(main: Phase): Promise<void> {
    this.isClosing = true;
    this.isSettled = true;
    this.plan.source.final(main)[Symbol.dispose]();
    const { name, when } = this.plan;
    this.around.log.info(`skipped an artifact that is saved only on ${when}`, { artifact: name });
    await this.withdraw();
  }

  private async saveLast(state: FinalState): Promise<void> {
    const { path, isOptional } = this.plan;
    await using held = new AsyncDisposableStack();
    try {
      await this.tryEachWay(state, held);
    } catch (cause) {
      if (!(cause instanceof Unreadable || cause instanceof Truncated)) throw cause;
      if (cause instanceof Missing) await this.withdraw();
      if (cause instanceof Missing && isOptional) return;
      const doing = cause instanceof Missing ? 'open' : 'read';
      const fix = cause.message.endsWith('permission denied') ? `; ${PERMISSION_FIX}` : '';
      throw new Error(`${doing} ${path}: ${cause.message}${fix}`, { cause });
    } finally {
      // Before the tree is closed, so that the emissary doesn't take that for a broken pipe.
      state[Symbol.dispose]();
    }
    if (state.shortfall() !== '') throw new Error(state.shortfall());
  }

  private async tryEachWay({ ways }: FinalState, held: AsyncDisposableStack): Promise<void> {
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

  private async store(tree: Tree, isLast: boolean, signal: AbortSignal): Promise<void> {
    const { name, packing, save: saveAs = saveTree } = this.plan;
    const { log, isStrict, admit, onReported } = this.around;
    const { destination, reported } = await this.locate();
    using _room = await admit(tree.survey);
    const save = (): Promise<void> =>
      saveAs(tree, destination, packing, { name, log, isLast, isStrict, signal });
    await (isLast && packing.format !== 'none' ? traced('archiveArtifact', save) : save());
    const isVacant = destination.isVacant?.();
    if (isVacant) log.warn(VACANT, { artifact: name, location: destination.description });
    // Without a location, a reference to it still resolves, and an optional input is skipped.
    this.reported = isVacant ? { name, path: this.plan.path, optional: true } : reported;
    onReported();
  }

  private locate(): ReturnType<Plan['locate']> {
    return (this.located ??= this.plan.locate());
  }
}
