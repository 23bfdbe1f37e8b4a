import { closeSync, fstatSync } from 'node:fs';
import { installedCodecs } from '../base/codecs.ts';
import { reasonOf } from '../base/errors.ts';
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
import type { Template } from '../pod/template.ts';
import { MAIN, mainNames, WAIT } from '../pod/template.ts';
import { readRange } from '../tree/blocks.ts';
import type { Tree } from '../tree/decoder.ts';
import { decodeTree, Missing, readTree, Unreadable } from '../tree/decoder.ts';
import type { Bytes } from '../tree/item.ts';
import type { Selection } from '../tree/selection.ts';
import { readPipe } from './pipe.ts';
import {
  AGAIN,
  artifactFiles,
  BLANK,
  COPIED,
  DEFLATE,
  DONE,
  OtherState,
  OwnState,
  REOFFERED,
  REQUESTED,
  SAVING,
  statesFolder,
} from './protocol.ts';
import type { FinalState, Source } from './source.ts';
import { ABSENCE } from './source.ts';

/** The side of `wait`. Disposal lets the main containers go. */
export class Receiver implements Disposable {
  private readonly template: Template;
  private readonly paths: Paths;
  private readonly ending: AbortSignal;
  private readonly shared: Beneath;
  private readonly emissary: Peer;
  private readonly main: OtherState;
  private readonly own: OwnState;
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
    this.own.setStage(BLANK);
  }

  /**
   * Takes what the emissary offers, and otherwise reads the path where this container has it mounted.
   * `willBeDeflated` is for a tgz of the default level.
   */
  artifact(index: number, path: string, selection: Selection, willBeDeflated: boolean): Source {
    const { snapshot } = artifactFiles(this.paths, index);
    const mounts = withInputMounts(this.template, this.paths);
    const isMounted = placeOnVolume(path, mounts, this.paths) !== undefined;
    const inPlace = (main: Phase): Promise<Tree> => this.readInPlace(path, selection, mounts, main);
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

  haveAllSucceeded(): boolean {
    return mainNames(this.template).every((name) => {
      const { phase, exitCode } = new Peer(this.paths, name, system.signs, WAIT).state();
      return phase === 'exited' && exitCode === 0;
    });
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
    this.changes?.[Symbol.dispose]();
  }

  private request(index: number, willBeDeflated: boolean): Omit<FinalState, 'shortfall'> {
    const files = artifactFiles(this.paths, index);
    const codecs =
      willBeDeflated && this.isShortOfCpu ? (installedCodecs() ?? undefined) : undefined;
    const changes = (this.changes ??= new Changes([
      statesFolder(this.paths),
      this.emissary.folder,
    ]));
    let isWanted = true;
    let hasAsked = false;
    let wasPiped = false;
    const reach = (state: string): Promise<boolean> =>
      changes.until(
        () =>
          !isWanted ||
          this.main.artifact(index) === state ||
          !this.main.stays(this.emissary, this.ending.aborted),
      );
    const copy = (): Bytes | [] => (this.shared.has(files.copy) ? this.readFile(files.copy) : []);
    async function* stream(pipe: number | undefined): Bytes {
      const over = reach(COPIED);
      for await (const chunk of pipe === undefined ? [] : readPipe(pipe, over)) {
        wasPiped = true;
        yield chunk;
      }
      await over;
      yield* copy();
    }
    const open = async (): Promise<Tree> => {
      if (hasAsked) {
        this.own.setArtifact(index, AGAIN);
        await reach(REOFFERED);
        if (this.main.artifact(index) !== REOFFERED) {
          if (wasPiped) throw new Unreadable(ABSENCE.left);
          return decodeTree(this.readFile(files.copy));
        }
        this.shared.remove(files.copy);
      }
      [hasAsked, wasPiped] = [true, false];
      const pipe = this.openPipe(files.pipe);
      this.own.setArtifact(index, codecs ? DEFLATE : REQUESTED);
      return decodeTree(stream(pipe), codecs);
    };
    return {
      ways: [open],
      [Symbol.dispose]: () => {
        isWanted = false;
        this.decline(index);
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
    const tree = held.use(await readTree(files, place, selection));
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
