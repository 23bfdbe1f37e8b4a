import { existsSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { leaveMark } from '../base/files.ts';
import type { Log } from '../base/log.ts';
import { announceLeaving, announceStay, isWaitDead } from '../channel/life.ts';
import { BEAT_EVERY_MS, Pulse } from '../channel/pulse.ts';
import type { Parcel } from '../handover/protocol.ts';
import { parcelOf, releaseMark } from '../handover/protocol.ts';
import type { Files, Host } from '../osspecific/host.ts';
import { BROKEN } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { ArtifactEntry, Template } from '../pod/template.ts';
import { hasUploads, MAIN, WAIT } from '../pod/template.ts';
import { TreeEncoder } from '../tree/encoder.ts';
import { copyToFile, isOnVolume, PIECE_BYTES, Snapshots } from './copies.ts';
import type { Inbox } from './inbox.ts';
import { seeingThroughInputLinks } from './initless.ts';

/** After this long without a beat, `wait` counts as stalled. */
const PATIENCE_MS = 5000;
/** Nothing signals that a pipe has got a reader. */
const LOOK_FOR_READER_MS = 3;

interface Consignment {
  artifact: ArtifactEntry;
  parcel: Parcel;
}

/**
 * Brings to `wait` the artifacts that only this container can reach, and keeps the container alive
 * until they are stored, since a mesh proxy may be stopped when it exits. It never throws.
 */
export class Courier {
  private readonly host: Host;
  private readonly paths: Paths;
  private readonly inbox: Inbox;
  private readonly log: Log;
  private readonly ownPulse: Pulse;
  private readonly waitPulse: Pulse;
  private readonly snapshots = new Snapshots();
  private template: Template | undefined = undefined;
  private consignments: Consignment[] = [];
  private stays = false;
  private trustsWait = false;

  constructor(host: Host, paths: Paths, inbox: Inbox, log: Log) {
    this.host = host;
    this.paths = paths;
    this.inbox = inbox;
    this.log = log;
    this.ownPulse = new Pulse(paths, MAIN);
    this.waitPulse = new Pulse(paths, WAIT);
  }

  /** Without this call, all others do nothing. */
  engage(template: Template): void {
    if (hasUploads(template)) this.template = template;
  }

  snapshot(): void {
    for (const { artifact, parcel } of this.outOfReach()) {
      this.snapshots.take(this.files(), artifact.path, parcel.snapshot);
    }
  }

  /** Comes before the exit code, so that `wait` knows what to expect once it sees that. */
  offer(): void {
    const template = this.template;
    if (template === undefined) return;
    // They would die with the container anyway, and must not change the files meanwhile.
    this.host.killDescendants();
    this.stays = true;
    this.trustsWait = template.mayLinger;
    announceStay(this.paths, MAIN);
    const pipes = this.host.pipes;
    this.consignments = this.outOfReach();
    for (const { parcel } of this.consignments) {
      if (this.trustsWait && pipes !== undefined) pipes.make(parcel.pipe);
      leaveMark(parcel.offer);
    }
  }

  deliver(): void {
    for (const { artifact, parcel } of this.consignments) {
      try {
        if (existsSync(parcel.pipe) && this.sendThroughPipe(artifact.path, parcel)) continue;
        if (existsSync(parcel.receipt)) continue;
        copyToFile(this.files(), artifact.path, parcel.file, () => this.ownPulse.beat());
      } catch (error) {
        const fields = { artifact: artifact.name, error: reasonOf(error) };
        this.log.warn('failed to hand an artifact over', fields);
      }
    }
    this.consignments = [];
  }

  linger(): void {
    if (!this.stays) return;
    while (!existsSync(releaseMark(this.paths)) && this.isWaitAtWork()) {
      this.inbox.next([], [], BEAT_EVERY_MS);
    }
    announceLeaving(this.paths, MAIN);
  }

  private files(): Files {
    return seeingThroughInputLinks(this.host.files, this.paths);
  }

  private outOfReach(): Consignment[] {
    const template = this.template;
    if (template === undefined) return [];
    return template.outputArtifacts
      .map((artifact, index) => ({ artifact, parcel: parcelOf(this.paths, index) }))
      .filter(
        ({ artifact }) => artifact.path !== '' && !isOnVolume(artifact.path, template.mounts),
      );
  }

  /** Says whether all of it went through. */
  private sendThroughPipe(path: string, parcel: Parcel): boolean {
    const pipe = this.connect(parcel);
    if (pipe < 0) return false;
    const encoder = new TreeEncoder(this.files(), path);
    const buffer = Buffer.alloc(PIECE_BYTES);
    try {
      while (!encoder.isDone) {
        this.ownPulse.beat();
        if (!this.write(pipe, buffer.subarray(0, encoder.fill(buffer)))) return false;
      }
      return true;
    } finally {
      encoder.close();
      this.host.close(pipe);
    }
  }

  private connect(parcel: Parcel): number {
    const pipes = this.host.pipes;
    while (pipes !== undefined && !existsSync(parcel.receipt) && this.isWaitAtWork()) {
      // If `wait` had it open before our try, a failure shows that pipes don't cross containers.
      const isExpected = existsSync(parcel.call);
      const pipe = pipes.openForWriting(parcel.pipe);
      if (pipe >= 0 || isExpected) return pipe;
      this.inbox.next([], [], LOOK_FOR_READER_MS);
    }
    return -1;
  }

  private write(pipe: number, data: Buffer): boolean {
    let rest = data;
    while (rest.length > 0) {
      const count = this.host.write(pipe, rest);
      if (count === BROKEN) return false;
      rest = rest.subarray(count);
      if (count === 0 && !this.isWaitAtWork()) return false;
      if (rest.length > 0) this.inbox.next([], [pipe], BEAT_EVERY_MS);
    }
    return true;
  }

  /** Once false, always false. */
  private isWaitAtWork(): boolean {
    this.ownPulse.beat();
    if (!this.trustsWait) return false;
    const isDead = isWaitDead(this.paths, MAIN, this.host.signs);
    this.trustsWait = !isDead && this.waitPulse.silenceMs() < PATIENCE_MS;
    return this.trustsWait;
  }
}
