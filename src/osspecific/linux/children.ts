import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import { STILL_RUNNING } from '../host.ts';
import { SIGKILL } from '../signals.ts';
import { descendantsOf, listProcesses } from './process-table.ts';
import { sys_kill, sys_poll, sys_reap, sys_spawn } from './syscalls.ts';
import { ECHILD, terminated } from './values.ts';

// The flags of sys_spawn.
export const OWN_GROUP = 1;
export const OWN_TERMINAL = 2;
export const END_WITH_PARENT = 4;

/** A process in uninterruptible sleep, or of another user, must not hold the step. */
const KILL_LIMIT_MS = 1000;

/** The one child whose end matters, among the orphans that we adopt. */
export class Children {
  wasSignalled = false;
  private pid = 0;
  private code = STILL_RUNNING;

  /** Gives the child's PID, or a negated errno. */
  spawn(program: Buffer, argv: Buffer[], stdio: number[], flags: number): number {
    const descriptors = Buffer.alloc(12);
    for (let fd = 0; fd < 3; fd++) descriptors.writeInt32LE(stdio[fd] ?? fd, fd * 4);
    const packed = Buffer.concat(argv.map(terminated));
    this.pid = sys_spawn(terminated(program), packed, descriptors, flags);
    this.code = STILL_RUNNING;
    return this.pid;
  }

  exitCode(): number {
    return this.code;
  }

  /** To the child's process group. A child that has moved to another still gets the signal itself. */
  signal(signal: number): void {
    if (this.pid <= 0 || this.code !== STILL_RUNNING) return;
    if (sys_kill(-this.pid, signal) < 0) sys_kill(this.pid, signal);
  }

  /** Collects every child that has ended, and says whether any are left. */
  reap(): boolean {
    const status = Buffer.alloc(4);
    let pid = sys_reap(status);
    while (pid > 0) {
      if (pid === this.pid && this.code === STILL_RUNNING) {
        this.code = decodeStatus(status.readInt32LE(0));
        this.wasSignalled = (status.readInt32LE(0) & 0x7f) !== 0;
      }
      pid = sys_reap(status);
    }
    return pid !== -ECHILD;
  }

  /** Repeats, because a process can fork between the listing and its death. */
  killAll(): void {
    const limit = performance.now() + KILL_LIMIT_MS;
    if (this.pid > 0 && this.code === STILL_RUNNING) sys_kill(-this.pid, SIGKILL);
    while (this.reap() && performance.now() < limit) {
      const entries = listProcesses();
      // Without /proc, PID 1 can still reach all of its own namespace.
      if (entries.length === 0 && process.pid === 1) sys_kill(-1, SIGKILL);
      for (const pid of descendantsOf(process.pid, entries)) sys_kill(pid, SIGKILL);
      sys_poll(Buffer.alloc(0), 2);
    }
  }
}

function decodeStatus(status: number): number {
  const signal = status & 0x7f;
  return signal === 0 ? (status >> 8) & 0xff : exitCodeOfSignal(signal);
}
