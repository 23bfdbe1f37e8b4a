import { LARGEST_APPEND } from '../channel/stdout-tail.ts';
import type { Host, Stream } from '../osspecific/host.ts';
import { BROKEN, NOT_YET } from '../osspecific/host.ts';

/** A prompt waits this long, if its last bytes could begin a secret. */
const RELEASE_AFTER_MS = 100;

/** Sees one stream. Each call gives what is to be passed on, which may lag behind. */
export interface Tap {
  pass: (data: Buffer) => Buffer;
  /** Whether it holds bytes back that should go out if no more follow. */
  canRelease: () => boolean;
  release: () => Buffer;
  finish: () => Buffer;
}

export function untouched(): Tap {
  const nothing = (): Buffer => Buffer.alloc(0);
  return { pass: (data) => data, canRelease: () => false, release: nothing, finish: nothing };
}

/** Copies one stream without ever blocking, so that a slow log reader can't delay a signal. */
export class Relay {
  readonly stream: Stream;
  isOpen = true;
  private readonly host: Host;
  private readonly tap: Tap;
  private readonly buffer: Buffer = Buffer.alloc(LARGEST_APPEND);
  private backlog: Buffer = Buffer.alloc(0);
  private releaseAt = Infinity;

  constructor(host: Host, stream: Stream, tap: Tap) {
    this.host = host;
    this.stream = stream;
    this.tap = tap;
  }

  hasBacklog(): boolean {
    return this.backlog.length > 0;
  }

  /** One step. While the reader lags nothing more is taken, which holds the command back. */
  pump(): void {
    if (this.hasBacklog()) this.flush();
    else if (this.isOpen && this.take() > 0) return;
    else if (this.dueInMs() <= 0) this.send(this.tap.release());
  }

  /** When `pump` has work even if the stream brings nothing. */
  dueInMs(): number {
    return this.releaseAt === Infinity || this.hasBacklog()
      ? Infinity
      : this.releaseAt - performance.now();
  }

  /** Nothing more will be taken. */
  finish(): void {
    this.send(this.tap.finish());
  }

  /** Reads once, whether or not the reader keeps up. Gives the count, which may be 0. */
  take(): number {
    // The backlog may still be a view of the buffer.
    if (this.hasBacklog()) this.backlog = Buffer.concat([this.backlog]);
    const count = this.host.read(this.stream.from, this.buffer);
    if (count === NOT_YET) return 0;
    if (count === 0) {
      this.isOpen = false;
      return 0;
    }
    this.send(this.tap.pass(this.buffer.subarray(0, count)));
    return count;
  }

  /** Writes what the reader will take now, and says whether it took anything. */
  flush(): boolean {
    const before = this.backlog.length;
    while (this.hasBacklog()) {
      const count = this.host.write(this.stream.to, this.backlog);
      if (count === 0) break;
      // Without a reader the command runs on, and its output is still captured.
      this.backlog = this.backlog.subarray(count === BROKEN ? this.backlog.length : count);
    }
    return this.backlog.length < before;
  }

  private send(data: Buffer): void {
    this.releaseAt = this.tap.canRelease() ? performance.now() + RELEASE_AFTER_MS : Infinity;
    this.backlog = this.hasBacklog() ? Buffer.concat([this.backlog, data]) : data;
    this.flush();
  }
}

export function readEnds(relays: Relay[]): number[] {
  return relays.filter((relay) => relay.isOpen).map((relay) => relay.stream.from);
}

export function blockedWriteEnds(relays: Relay[]): number[] {
  return relays.filter((relay) => relay.hasBacklog()).map((relay) => relay.stream.to);
}
