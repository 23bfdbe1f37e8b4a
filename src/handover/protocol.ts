// How outputs get from a user's container to `wait`. Each side has one state file, which only it
// writes: a count of its writes, its stage, and a letter for each output artifact. `init` makes the
// files, and they are written in place, so that all of this goes on when the disk is full.
//
// | Side     | Of          | State     | Meaning                                                      |
// | -------- | ----------- | --------- | ------------------------------------------------------------ |
// | emissary | itself      | SAVING    | Its command has ended, and a checkpoint may still be sent    |
// | emissary | itself      | STAYING   | Its command has ended, and it has more to do for the outputs |
// | emissary | an artifact | OFFERED   | It will send this. Without an offer, `wait` reads the volume |
// | emissary | an artifact | COPIED    | What didn't go through the pipe is whole in the copy         |
// | emissary | an artifact | REOFFERED | It has dropped the last sending, and awaits a new request    |
// | wait     | an artifact | REQUESTED | It has opened the pipe, if it could see one                  |
// | wait     | an artifact | DEFLATE   | The same, and it asks the emissary to deflate large files    |
// | wait     | an artifact | AGAIN     | It wants no more of this sending, but a new one              |
// | wait     | an artifact | DONE      | It wants no more of this                                     |
// | wait     | itself      | DONE      | It has no more use for the main containers                   |
//
// An artifact is the stream of tree/format.ts: first what went through the pipe, then the copy.
import { beat, BEAT_EVERY_MS, GONE_AFTER_MS } from '../channel/heartbeat.ts';
import type { Peer } from '../channel/life.ts';
import type { Beneath } from '../osspecific/beneath.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { outputsFolder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { mainNames, WAIT } from '../pod/template.ts';

export const SAVING = 'k';
export const STAYING = 's';
export const OFFERED = 'o';
export const COPIED = 'c';
export const REOFFERED = 'p';
export const AGAIN = 'a';
export const REQUESTED = 'r';
export const DEFLATE = 'z';
export const DONE = 'd';
/** Nothing was said, or it holds no longer. */
export const BLANK = '.';

/** An output that changes while it is read is read this often at most, with these pauses. */
export const MOST_READINGS = 4;
export const REREAD_AFTER_MS = 1000;
/** Once the step is told to end, an emissary is given up after a silence of this length. */
const ENDING_SILENCE_MS = 15_000;

const BEAT_DIGITS = 9;
const STAGE_AT = BEAT_DIGITS;

export interface ArtifactFiles {
  pipe: string;
  copy: string;
  /** A whole stream, taken while the command is stopping. */
  snapshot: string;
}

/** `index` is the artifact's place in the template, since its name may be any text. */
export function artifactFiles(paths: Paths, index: number): ArtifactFiles {
  const copy = `${outputsFolder(paths)}/artifact-${index}`;
  return { pipe: `${copy}.pipe`, copy, snapshot: `${copy}.snapshot` };
}

/** Apart from the outputs, so that a line of a log wakes nobody who watches the states. */
export function statesFolder(paths: Paths): string {
  return `${paths.shared}/handover`;
}

/** Takes each state file's block before a command can fill the disk. */
export function reserveStates(paths: Paths, template: Template): void {
  sharedVolume(paths).makeFolder(statesFolder(paths));
  // On Windows a file that `init` made is closed to other users, and a small one needs no block.
  if (process.platform === 'win32') return;
  beat(paths, 0);
  for (const container of mainNames(template).concat([WAIT])) {
    new OwnState(paths, container, template.outputArtifacts.length).beat();
  }
}

/** This container's state. A failed write is silent: the other side then takes us for stalled. */
export class OwnState {
  private readonly shared: Beneath;
  private readonly file: string;
  private readonly letters: string[] = [];
  private beats = 0;
  private nextBeatAt = 0;

  constructor(paths: Paths, container: string, artifacts: number) {
    this.shared = sharedVolume(paths);
    this.file = `${statesFolder(paths)}/${container}`;
    while (this.letters.length <= artifacts) this.letters.push(BLANK);
  }

  setStage(state: string): void {
    this.letters[0] = state;
    this.write();
  }

  setArtifact(index: number, state: string): void {
    this.letters[index + 1] = state;
    this.write();
  }

  /** Shows that an emissary still does its work, which a sign of life can't: a frozen process has that too. */
  beat(): void {
    if (performance.now() >= this.nextBeatAt) this.write();
  }

  private write(): void {
    this.nextBeatAt = performance.now() + BEAT_EVERY_MS / 2;
    const beat = String(++this.beats).padStart(BEAT_DIGITS, '0');
    this.shared.overwrite(this.file, Buffer.from(beat + this.letters.join('')));
  }
}

/** Another container's state, read anew by each call. */
export class OtherState {
  private readonly shared: Beneath;
  private readonly file: string;
  private heard = '';
  private heardAt = -1;

  constructor(paths: Paths, container: string) {
    this.shared = sharedVolume(paths);
    this.file = `${statesFolder(paths)}/${container}`;
  }

  stage(): string {
    return this.letterAt(STAGE_AT);
  }

  artifact(index: number): string {
    return this.letterAt(STAGE_AT + 1 + index);
  }

  /** Whether this emissary is still there for its outputs. `isEnding` says that the step was told to end. */
  stays(emissary: Peer, isEnding: boolean): boolean {
    if (![SAVING, STAYING].includes(this.stage())) return false;
    const sign = emissary.sign();
    const limitMs = isEnding ? ENDING_SILENCE_MS : sign === 'held' ? Infinity : GONE_AFTER_MS;
    return sign !== 'dropped' && this.silenceMs() < limitMs;
  }

  /** Counts from the first call at the earliest. */
  private silenceMs(): number {
    const text = this.shared.text(this.file);
    if (this.heardAt < 0 || text !== this.heard) this.heardAt = performance.now();
    this.heard = text;
    return performance.now() - this.heardAt;
  }

  private letterAt(position: number): string {
    const letter = this.shared.text(this.file).charAt(position);
    return letter === '' ? BLANK : letter;
  }
}
