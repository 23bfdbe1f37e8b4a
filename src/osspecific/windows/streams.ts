import { BROKEN, NOT_YET } from '../host.ts';
import type { Syscalls } from './syscalls.ts';
import { check, isSignalled, wide } from './values.ts';

/** A reader that is slow but moving must be seen to move. */
const LARGEST_WRITE = 64 * 1024;

/** The command's pipes and our own standard handles, none of which may block the emissary. */
export class Streams {
  private readonly sys: Syscalls;
  /** The thread that is writing to each descriptor. */
  private readonly writers = new Map<number, number>();

  constructor(sys: Syscalls) {
    this.sys = sys;
  }

  /** A pipe for one run of the command, whose bytes are bound for the descriptor `fd`. */
  openPipe(fd: number): { ours: number; theirs: number } {
    // What an earlier run gave up on must not be counted for this one.
    this.forgetWriter(fd);
    const name = wide(`\\\\.\\pipe\\argoexec-${process.pid}-${String(Math.random()).slice(2)}`);
    const ours = check(this.sys, 'make a pipe', this.sys.createPipe(name));
    return { ours, theirs: check(this.sys, 'open a pipe', this.sys.openWriteEnd(name)) };
  }

  read(pipe: number, into: Buffer): number {
    const count = this.sys.readPipe(pipe, into);
    return count === 0 ? NOT_YET : Math.max(0, count);
  }

  /** Bytes count only once they are written, so the caller offers them again until then. */
  write(fd: number, data: Buffer): number {
    const writer = this.writers.get(fd);
    if (writer === undefined) {
      const started = this.sys.startWrite(
        this.sys.standardHandle(fd),
        data.subarray(0, LARGEST_WRITE),
      );
      if (started < 0) return BROKEN;
      this.writers.set(fd, started);
      return 0;
    }
    if (!isSignalled(this.sys, writer)) return 0;
    const count = this.sys.threadResult(writer);
    this.forgetWriter(fd);
    return count > 0 ? count : BROKEN;
  }

  /** Handles that are signalled when one of these streams is ready. */
  readiness(reads: number[], writes: number[]): number[] {
    const writers = writes.map((fd) => this.writers.get(fd) ?? -1).filter((writer) => writer >= 0);
    return [...reads.map((pipe) => this.sys.watchPipe(pipe)), ...writers];
  }

  private forgetWriter(fd: number): void {
    const writer = this.writers.get(fd);
    if (writer !== undefined) this.sys.closeHandle(writer);
    this.writers.delete(fd);
  }
}
