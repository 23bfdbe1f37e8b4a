import type { Command, Host } from '../osspecific/host.ts';
import { STILL_RUNNING } from '../osspecific/host.ts';
import { SIGKILL } from '../osspecific/signals.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { Inbox } from './inbox.ts';
import type { Tap } from './relay.ts';
import { blockedWriteEnds, readEnds, Relay } from './relay.ts';

/** For what the command left running, such as a `tee` with its last lines. Argo's executor gives up to as much. */
const DESCENDANTS_MS = 1000;
/** Only a child's end wakes us, not a grandchild's. */
const LOOK_FOR_DESCENDANTS_MS = 20;
/** More than the largest pipe holds, so all that the command itself wrote is in it. */
const DRAIN_LIMIT_BYTES = 1024 * 1024 + 1;
/** A log reader that takes nothing for this long is given up. */
const STALLED_READER_MS = 10_000;
const STALLED_READER_AFTER_KILL_MS = 500;

/** One run of the command. */
export class Attempt {
  private readonly host: Host;
  private readonly inbox: Inbox;
  private readonly command: Command;
  private readonly relays: Relay[];
  private readonly outputs: Relay[];

  constructor(host: Host, inbox: Inbox, command: Command, tap: (kind: string) => Tap) {
    this.host = host;
    this.inbox = inbox;
    this.command = command;
    this.relays = command.streams.map((stream) => new Relay(host, stream, tap(stream.kind)));
    this.outputs = this.relays.filter((relay) => relay.stream.kind !== 'stdin');
  }

  /** Forwards signals and output until the command ends. Its output is then captured in full. */
  run(whileRunning: () => number): number {
    let pauseMs = 0;
    while (this.command.exitCode() === STILL_RUNNING && !this.inbox.isKilled) {
      this.relay(Math.min(pauseMs, 1000));
      pauseMs = whileRunning();
    }
    const endAt = performance.now() + DESCENDANTS_MS;
    while (!this.inbox.isKilled && performance.now() < endAt && this.command.hasDescendants()) {
      this.relay(LOOK_FOR_DESCENDANTS_MS);
      whileRunning();
    }
    this.drain();
    this.command.release();
    this.inbox.forgetHandledSignals();
    const exitCode = this.command.exitCode();
    return exitCode === STILL_RUNNING ? exitCodeOfSignal(SIGKILL) : exitCode;
  }

  /** Passes on what a slow log reader hasn't taken yet. Nobody needs to wait for this. */
  finishLog(): void {
    let movedAt = performance.now();
    while (blockedWriteEnds(this.outputs).length > 0) {
      const patience = this.inbox.isKilled ? STALLED_READER_AFTER_KILL_MS : STALLED_READER_MS;
      const left = movedAt + patience - performance.now();
      if (left <= 0) break;
      this.inbox.next([], blockedWriteEnds(this.outputs), left);
      for (const relay of this.outputs) if (relay.flush()) movedAt = performance.now();
    }
    for (const relay of this.outputs) this.host.close(relay.stream.from);
  }

  private relay(timeoutMs: number): void {
    const reads = readEnds(this.relays.filter((relay) => !relay.hasBacklog()));
    let limitMs = timeoutMs;
    for (const relay of this.outputs) limitMs = Math.min(limitMs, relay.dueInMs());
    for (const signal of this.inbox.next(reads, blockedWriteEnds(this.relays), limitMs)) {
      if (signal === SIGKILL) this.host.killDescendants();
      else this.command.signal(signal);
    }
    for (const relay of this.relays) relay.pump();
  }

  /** Takes what the pipes hold, whether or not the log's reader keeps up. */
  private drain(): void {
    for (const relay of this.outputs) {
      for (let taken = 0; relay.isOpen && taken < DRAIN_LIMIT_BYTES;) {
        const count = relay.take();
        if (count === 0) break;
        taken += count;
      }
      relay.finish();
    }
  }
}
