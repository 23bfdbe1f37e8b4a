import type { Command, Host } from '../osspecific/host.ts';
import { STILL_RUNNING } from '../osspecific/host.ts';
import { SIGKILL } from '../osspecific/signals.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { Inbox } from './inbox.ts';
import type { Observer } from './relay.ts';
import { blockedWriteEnds, readEnds, Relay } from './relay.ts';

/** How long background processes that hold the pipes may delay the step. */
const BACKGROUND_WRITER_MS = 100;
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

  constructor(host: Host, inbox: Inbox, command: Command, observe: Observer) {
    this.host = host;
    this.inbox = inbox;
    this.command = command;
    this.relays = command.streams.map((stream) => new Relay(host, stream, observe));
    this.outputs = this.relays.filter((relay) => relay.stream.kind !== 'stdin');
  }

  /** Forwards signals and output until the command ends. Its output is then captured in full. */
  run(whileStopping: () => void): number {
    while (this.command.exitCode() === STILL_RUNNING && !this.inbox.isKilled) {
      const hungry = this.relays.filter((relay) => !relay.hasBacklog());
      for (const signal of this.inbox.next(readEnds(hungry), blockedWriteEnds(this.relays), 1000)) {
        if (signal === SIGKILL) this.host.killDescendants();
        else this.command.signal(signal);
      }
      for (const relay of this.relays) relay.pump();
      if (this.inbox.isStopping()) whileStopping();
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

  private drain(): void {
    const endAt = performance.now() + BACKGROUND_WRITER_MS;
    const taken = new Map<number, number>();
    const hasRoom = (relay: Relay): boolean =>
      relay.isOpen && (taken.get(relay.stream.from) ?? 0) < DRAIN_LIMIT_BYTES;
    for (;;) {
      for (const relay of this.outputs) {
        while (hasRoom(relay)) {
          const count = relay.take();
          if (count === 0) break;
          taken.set(relay.stream.from, (taken.get(relay.stream.from) ?? 0) + count);
        }
      }
      const open = readEnds(this.outputs.filter(hasRoom));
      if (open.length === 0 || performance.now() >= endAt) return;
      this.inbox.next(open, [], endAt - performance.now());
    }
  }
}
