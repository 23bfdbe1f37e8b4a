import { reasonOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { BEAT_EVERY_MS } from '../channel/heartbeat.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Files, Pipes } from '../osspecific/host.ts';
import { BROKEN } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { ArtifactEntry } from '../pod/template.ts';
import { deflateFrames } from '../tree/deflate-frames.ts';
import { TreeEncoder } from '../tree/encoder.ts';
import { DEFLATED_PIECE_BYTES } from '../tree/format.ts';
import { copyRest, PIECE_BYTES } from './copies.ts';
import type { Patience } from './patience.ts';
import type { OtherState, OwnState } from './protocol.ts';
import {
  AGAIN,
  artifactFiles,
  BLANK,
  COPIED,
  DEFLATE,
  DONE,
  MOST_READINGS,
  OFFERED,
  REOFFERED,
  REREAD_AFTER_MS,
} from './protocol.ts';

export interface SendingContext {
  paths: Paths;
  log: Log;
  files: Files;
  pipes: Pipes | undefined;
  hasWholeCore: () => boolean;
  sleep: (writes: number[], timeoutMs: number) => void;
  own: OwnState;
  wait: OtherState;
  patience: Patience;
}

/**
 * Sends one artifact: through the pipe for as long as we may wait for its reader, and the rest as a
 * copy. If the files changed meanwhile, `wait` asks for them again. No call throws.
 */
export class ArtifactSender {
  private readonly context: SendingContext;
  private readonly artifact: ArtifactEntry;
  private readonly index: number;
  private state = BLANK;

  constructor(context: SendingContext, artifact: ArtifactEntry, index: number) {
    this.context = context;
    this.artifact = artifact;
    this.index = index;
  }

  offer(): void {
    const { paths, pipes, patience } = this.context;
    const { pipe } = artifactFiles(paths, this.index);
    // A new one, since the last sending may have left bytes in it.
    sharedVolume(paths).remove(pipe);
    if (patience.isAllowed && pipes !== undefined) pipes.make(pipe);
    this.become(this.state === BLANK ? OFFERED : REOFFERED);
  }

  awaitsRequest(): boolean {
    return this.context.pipes !== undefined && this.wish() === BLANK;
  }

  send(): void {
    const { patience, sleep } = this.context;
    this.become(OFFERED);
    // A container that can't stay won't be asked again, so it takes a new copy by itself.
    for (let left = MOST_READINGS - 1; this.sendOnce() && left > 0; left--) {
      if (patience.mayWait() || !patience.hasTime()) break;
      sleep([], REREAD_AFTER_MS);
    }
    this.become(COPIED);
  }

  sendAgainIfAsked(): void {
    if (this.state === COPIED && this.wish() === AGAIN) this.offer();
    else if (this.state === REOFFERED && !this.isUnwanted()) this.send();
  }

  /** Says whether it all went as a copy, and changed meanwhile. */
  private sendOnce(): boolean {
    const { paths, log, files, pipes, own, patience } = this.context;
    const { path, options } = this.artifact;
    const { pipe, copy } = artifactFiles(paths, this.index);
    const encoder = new TreeEncoder(files, path, options);
    try {
      // This fails where pipes don't cross between containers, as under gVisor.
      const fd = pipes !== undefined && patience.mayWait() ? pipes.openForWriting(pipe) : -1;
      const unsent: Buffer =
        pipes !== undefined && fd >= 0 ? this.pump(encoder, pipes, fd) : Buffer.alloc(0);
      if ((encoder.isDone && unsent.length === 0) || this.isUnwanted()) return false;
      copyRest(sharedVolume(paths), copy, unsent, encoder, () => own.beat());
      return fd < 0 && encoder.hasSeenChange;
    } catch (error) {
      log.warn('failed to hand an artifact over', { path, error: reasonOf(error) });
      return false;
    } finally {
      encoder.close();
    }
  }

  /** Closes the pipe, and gives what was encoded but not written. */
  private pump(encoder: TreeEncoder, pipes: Pipes, pipe: number): Buffer {
    const { log, own, patience, hasWholeCore, sleep } = this.context;
    const deflates = this.wish() === DEFLATE && hasWholeCore();
    if (deflates) log.debug('deflating an artifact for wait', {});
    const buffer = Buffer.alloc(deflates ? DEFLATED_PIECE_BYTES : PIECE_BYTES);
    const packed = Buffer.alloc(deflates ? buffer.length : 0);
    const nextPiece = (): Buffer => {
      const frames = buffer.subarray(0, encoder.fill(buffer));
      return deflates ? packed.subarray(0, deflateFrames(frames, packed, pipes.deflate)) : frames;
    };
    let unsent: Buffer = Buffer.alloc(0);
    while ((unsent.length > 0 || !encoder.isDone) && patience.hasTime()) {
      own.beat();
      if (unsent.length === 0) unsent = nextPiece();
      if (unsent.length === 0) continue;
      const count = pipes.write(pipe, unsent);
      if (count === BROKEN || (count === 0 && (!patience.mayWait() || this.isUnwanted()))) break;
      unsent = unsent.subarray(count);
      if (unsent.length > 0) sleep([pipe], BEAT_EVERY_MS);
    }
    pipes.close(pipe);
    return unsent;
  }

  private isUnwanted(): boolean {
    return [AGAIN, DONE].includes(this.wish());
  }

  private wish(): string {
    return this.context.wait.artifact(this.index);
  }

  private become(state: string): void {
    if (state !== this.state) this.context.own.setArtifact(this.index, state);
    this.state = state;
  }
}
