import { closeSync, openSync, readSync } from 'node:fs';
import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import type { Launch } from '../host.ts';
import { STILL_RUNNING } from '../host.ts';
import { SIGKILL, SIGTERM } from '../signals.ts';
import { EVENT_OF_SIGNAL } from './console-events.ts';
import { programName, raiseEvent } from './processes.ts';
import type { Syscalls } from './syscalls.ts';
import { check, isSignalled, packHandles, pause, int64At, wide } from './values.ts';

const KILL_ON_JOB_CLOSE = 0x2000;
const CREATE_SUSPENDED = 0x4;
const CREATE_NEW_PROCESS_GROUP = 0x200;
const CREATE_NO_WINDOW = 0x8000000;
/** The exit code of a process that has no handler for a console event. */
const STATUS_CONTROL_C_EXIT = 0xc000013a;
const KILLED = exitCodeOfSignal(SIGKILL);
const KILL_LIMIT_MS = 1000;
const TASKKILL_LIMIT_MS = 5000;
const LARGEST_TREE = 4096;
const PROCESS_ID_LIST = { kind: 3, bytes: 8 + 8 * LARGEST_TREE };

/** Begins to end a tree that has no job. Says whether it could. */
export type KillTree = (pid: number) => boolean;

/** One run of the command, with all that it starts. Its job ends it when the emissary dies. */
export class Tree {
  /** Signalled once the command itself has ended. */
  readonly handle: number;
  private readonly sys: Syscalls;
  private readonly killTree: KillTree;
  private readonly pid: number;
  /** Undefined if the system refused one. */
  private readonly job: number | undefined;
  private readonly hasOwnGroup: boolean;
  private lastSignal = 0;
  private isStopping = false;
  private isKilled = false;

  constructor(sys: Syscalls, launch: Launch, stdio: number[], killTree: KillTree) {
    const program = launch.program.toString();
    this.sys = sys;
    this.killTree = killTree;
    // Only a group can be sent Ctrl-Break, but a group ignores Ctrl-C. So few get one.
    this.hasOwnGroup = is32Bit(program);
    const flags =
      CREATE_SUSPENDED |
      (this.hasOwnGroup ? CREATE_NEW_PROCESS_GROUP : 0) |
      (sys.hasConsole() ? 0 : CREATE_NO_WINDOW);
    const facts = Buffer.alloc(24);
    const line = wide(launch.argv.map((word) => word.toString()).join(' '));
    check(
      sys,
      `start ${program}`,
      sys.createProcess(wide(program), line, packHandles(stdio), flags, facts),
    );
    this.handle = int64At(facts, 0);
    this.pid = facts.readUInt32LE(16);
    const job = sys.createJob(KILL_ON_JOB_CLOSE);
    this.job = job >= 0 && sys.assignToJob(job, this.handle) === 0 ? job : undefined;
    sys.resumeThread(int64At(facts, 8));
    sys.closeHandle(int64At(facts, 8));
  }

  signal(signal: number): void {
    const event = EVENT_OF_SIGNAL.get(signal);
    if (event === undefined) return;
    this.lastSignal = signal;
    if (signal === SIGTERM) this.isStopping = true;
    for (const pid of this.members()) {
      const isRaised = raiseEvent(this.sys, pid, event) === 0;
      if (!isRaised && pid === this.pid && this.hasOwnGroup) this.sys.breakGroup(pid);
    }
  }

  exitCode(): number {
    if (this.isKilled) return KILLED;
    if (!this.hasLeaderEnded() || this.isWindingDown()) return STILL_RUNNING;
    const code = this.sys.processResult(this.handle);
    // The controller forgives a sidecar that it stopped only if it ends as it would on Linux.
    const wasSignalled = code === STATUS_CONTROL_C_EXIT && this.lastSignal !== 0;
    return wasSignalled ? exitCodeOfSignal(this.lastSignal) : code;
  }

  hasLeaderEnded(): boolean {
    return isSignalled(this.sys, this.handle);
  }

  /**
   * Windows has no `exec`, so the program with the handler is often the child of a shell that
   * ends at once. It still gets its time.
   */
  isWindingDown(): boolean {
    return this.isStopping && !this.isKilled && this.members().length > 0;
  }

  kill(): void {
    if (this.exitCode() === STILL_RUNNING) this.isKilled = true;
    if (this.job !== undefined) this.sys.terminateJob(this.job, KILLED);
    else if (!this.hasLeaderEnded()) {
      if (!this.killTree(this.pid) || !isSignalled(this.sys, this.handle, TASKKILL_LIMIT_MS)) {
        this.sys.terminateProcess(this.handle, KILLED);
      }
    }
    // Until they are gone they hold the step's outputs open.
    const endAt = performance.now() + KILL_LIMIT_MS;
    while (this.members().length > 0 && performance.now() < endAt) pause(2);
  }

  /** One of its job's records. Undefined if the system doesn't give it. */
  query({ kind, bytes }: { kind: number; bytes: number }): Buffer | undefined {
    const record = Buffer.alloc(bytes);
    return this.job !== undefined && this.sys.queryJob(this.job, kind, record) >= 0
      ? record
      : undefined;
  }

  members(): number[] {
    const list = this.query(PROCESS_ID_LIST);
    if (list === undefined) return this.hasLeaderEnded() ? [] : [this.pid];
    const pids = Array.from({ length: list.readUInt32LE(4) }, (_, at) => int64At(list, 8 + 8 * at));
    // A console's host serves the others, and ends after them.
    return pids.filter((pid) => programName(this.sys, pid) !== 'conhost.exe');
  }
}

/** By the machine type in its PE header. */
function is32Bit(program: string): boolean {
  let fd: number | undefined;
  try {
    const bytes = Buffer.alloc(4096);
    fd = openSync(program, 'r');
    readSync(fd, bytes, 0, bytes.length, null);
    return bytes.readUInt16LE(bytes.readUInt32LE(0x3c) + 4) === 0x14c;
  } catch {
    return false;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
