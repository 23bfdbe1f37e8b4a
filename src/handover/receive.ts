import { closeSync, fstatSync } from 'node:fs';
import { installedCodecs } from '../base/codecs.ts';
import { reasonOf } from '../base/errors.ts';
import { every } from '../base/timers.ts';
import { Changes } from '../channel/changes.ts';
import type { Phase } from '../channel/life.ts';
import { hasEnded, Peer } from '../channel/life.ts';
import type { Beneath } from '../osspecific/beneath.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import { cgroupAccounts } from '../osspecific/linux/cgroup.ts';
import { system } from '../osspecific/system.ts';
import { hasWholeCore } from '../osspecific/usage.ts';
import {
  filesBeneath,
  followOnVolumes,
  placeOnVolume,
  volumeOf,
  withInputMounts,
} from '../osspecific/volumes.ts';
import type { Paths } from '../pod/paths.ts';
import type { ArtifactEntry, Template } from '../pod/template.ts';
import { MAIN, mainNames, WAIT } from '../pod/template.ts';
import { readRange } from '../tree/blocks.ts';
import type { Tree } from '../tree/decoder.ts';
import { decodeTree, Missing, readTree, Unreadable } from '../tree/decoder.ts';
import type { Bytes } from '../tree/item.ts';
import type { Selection } from '../tree/selection.ts';
import { selecting } from '../tree/selection.ts';
import { readPipe } from './pipe.ts';
import {
  artifactFiles,
  BEAT_EVERY_MS,
  BLANK,
  COPIED,
  DEFLATE,
  DONE,
  OtherState,
  OwnState,
  REQUESTED,
  SAVING,
  statesFolder,
  stoppedMark,
} from './protocol.ts';
import type { FinalState, Source } from './source.ts';
import { ABSENCE } from './source.ts';

/** The side of `wait`. While this exists, the emissaries know that we are at work. */
export class Receiver implements Disposable {
  private readonly template: Template;
  private readonly paths: Paths;
  private readonly ending: AbortSignal;
  private readonly shared: Beneath;
  private readonly emissary: Peer;
  private readonly main: OtherState;
  private readonly own: OwnState;
  private readonly beating: Disposable;
  /** The step's own container usually has the cores that this one lacks. */
  private readonly isShortOfCpu: boolean;
  private changes: Changes | undefined;

  /** `ending` fires when the step is told to end. */
  constructor(template: Template, paths: Paths, ending: AbortSignal) {
    this.template = template;
    this.paths = paths;
    this.ending = ending;
    this.shared = sharedVolume(paths);
    this.emissary = new Peer(paths, MAIN, system.signs, WAIT);
    this.main = new OtherState(paths, MAIN);
    this.own = new OwnState(paths, WAIT, template.outputArtifacts.length);
    this.isShortOfCpu = !hasWholeCore(cgroupAccounts(paths.cgroups));
    this.own.beat();
    this.beating = every(BEAT_EVERY_MS, () => this.own.beat());
  }

  /**
   * Takes what the emissary offers, and otherwise reads the path where this container has it mounted.
   * `willBeDeflated` is for a tgz of the default level.
   */
  artifact(index: number, { path, options }: ArtifactEntry, willBeDeflated: boolean): Source {
    const { snapshot } = artifactFiles(this.paths, index);
    const mounts = withInputMounts(this.template, this.paths);
    const isMounted = placeOnVolume(path, mounts, this.paths) !== undefined;
    const inPlace = (main: Phase): Promise<Tree> => this.readInPlace(path, options, mounts, main);
    const fromSnapshot = (): Promise<Tree> => decodeTree(this.readFile(snapshot));
    return {
      current: async () => {
        if (this.shared.has(snapshot)) return fromSnapshot();
        return isMounted ? inPlace('running') : undefined;
      },
      final: (main) => {
        const isOffered = this.main.artifact(index) !== BLANK;
        let shortfall = '';
        const withoutEmissary = async (): Promise<Tree> => {
          const hasSnapshot = this.shared.has(snapshot);
          try {
            if (isMounted) return await inPlace(isOffered ? 'lost' : main);
          } catch (error) {
            if (!hasSnapshot || error instanceof Missing) throw error;
          }
          if (!hasSnapshot) throw new Unreadable(ABSENCE[main]);
          shortfall = `saved as it was shortly before the end; any later change is ${ABSENCE.lost}`;
          return fromSnapshot();
        };
        const sent = isOffered
          ? this.request(index, willBeDeflated)
          : { ways: [], [Symbol.dispose]() {} };
        return { ...sent, ways: [...sent.ways, withoutEmissary], shortfall: () => shortfall };
      },
    };
  }

  /** Whether every command has exited with 0, and none had been told to end. */
  haveAllSucceeded(): boolean {
    const states = mainNames(this.template).map((name) =>
      new Peer(this.paths, name, system.signs, WAIT).state(),
    );
    const isStopped = this.shared.has(stoppedMark(this.paths));
    return (
      !isStopped && states.every(({ phase, exitCode }) => phase === 'exited' && exitCode === 0)
    );
  }

  /** Whether no more of any checkpoint can come. */
  areCheckpointsOver(): boolean {
    if (!hasEnded(this.emissary.state())) return false;
    return this.main.stage() !== SAVING || !this.main.stays(this.emissary, this.ending.aborted);
  }

  /** Otherwise the emissary would wait for us to take it, and send no later one. */
  decline(index: number): void {
    this.own.setArtifact(index, DONE);
  }

  /** Lets a main container go that has stayed for the uploads. */
  release(): void {
    this.own.setStage(DONE);
  }

  [Symbol.dispose](): void {
    this.release();
    this.beating[Symbol.dispose]();
    this.changes?.[Symbol.dispose]();
  }

  private request(index: number, willBeDeflated: boolean): Omit<FinalState, 'shortfall'> {
    const files = artifactFiles(this.paths, index);
    let isWanted = true;
    // Opened at once, so that the emissary can start as soon as it is this artifact's turn.
    let pipe = this.openPipe(files.pipe);
    const codecs =
      willBeDeflated && this.isShortOfCpu ? (installedCodecs() ?? undefined) : undefined;
    this.own.setArtifact(index, codecs ? DEFLATE : REQUESTED);
    const changes = (this.changes ??= new Changes([
      statesFolder(this.paths),
      this.emissary.folder,
    ]));
    const isOver = (): boolean =>
      !isWanted ||
      this.main.artifact(index) === COPIED ||
      !this.main.stays(this.emissary, this.ending.aborted);
    const copy = (): Bytes | [] => (this.shared.has(files.copy) ? this.readFile(files.copy) : []);
    async function* stream(): Bytes {
      const [fd, over] = [pipe, changes.until(isOver)];
      pipe = undefined;
      if (fd !== undefined) yield* readPipe(fd, over);
      await over;
      yield* copy();
    }
    return {
      ways: [() => decodeTree(stream(), codecs)],
      [Symbol.dispose]: () => {
        isWanted = false;
        this.decline(index);
        if (pipe !== undefined) closeSync(pipe);
        this.shared.remove(files.copy);
      },
    };
  }

  private openPipe(path: string): number | undefined {
    try {
      const fd = this.shared.openAny(path);
      if (fstatSync(fd).isFIFO()) return fd;
      closeSync(fd);
    } catch {
      // The emissary finds no reader, and writes the copy.
    }
    return undefined;
  }

  private async readInPlace(
    path: string,
    selection: Selection,
    mounts: Pick<Template, 'mounts'>,
    main: Phase,
  ): Promise<Tree> {
    let place: string;
    try {
      place = followOnVolumes(path, mounts, this.paths, { keepsLastLink: false });
    } catch (error) {
      // The emissary would have offered it, had the link led to anything.
      throw main === 'exited' ? new Missing(reasonOf(error)) : new Unreadable(reasonOf(error));
    }
    await using held = new AsyncDisposableStack();
    const files = held.use(filesBeneath(volumeOf(place, mounts, this.paths)));
    const tree = held.use(await readTree(selecting(files, place, selection), place));
    const moved = held.move();
    return { ...tree, [Symbol.asyncDispose]: () => moved.disposeAsync() };
  }

  private async *readFile(path: string): Bytes {
    const fd = this.shared.open(path);
    try {
      yield* readRange(fd, 0, fstatSync(fd).size);
    } finally {
      closeSync(fd);
    }
  }
}
