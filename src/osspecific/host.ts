// What the emissary and `init` need of an operating system. These are records of functions,
// because the shim's compiler can't pass a class instance as an interface.
import type { Beneath } from './beneath.ts';
import type { Accounts } from './usage.ts';

export const STDOUT = 1;
export const STDERR = 2;
/** `read` has nothing now. */
export const NOT_YET = -1;
/** `write` never will: the reader is gone. */
export const BROKEN = -1;
export const STILL_RUNNING = -1;

/** A sign of life is held by a process, and dropped by the kernel when that process dies. */
export interface LifeSigns {
  /** Shows the sign until this process ends. A failure is silent: the sign then never shows. */
  hold: (shared: Beneath, path: string) => void;
  isHeld: (shared: Beneath, path: string) => boolean;
}

/** Makes the file that a sign needs. A failure is silent, so the number means nothing. */
export type PrepareSign = (path: string) => number;

/** What `init` lays out the shared volume with. */
export interface Installer {
  prepareSign: PrepareSign;
  /** Copies the program that users' containers run. */
  installSelf: (path: string) => void;
}

export interface Host {
  signs: LifeSigns;
  prepareSign: PrepareSign;
  /** From now on a new or rewritten file in `folder` ends a `sleep`, if the system allows. */
  watch: (folder: string) => void;
  /** Returns when a stream is ready, a signal or a file arrives, a child ends, or time is up. */
  sleep: (reads: number[], writes: number[], timeoutMs: number) => Wake;
  /** Never blocks. Gives a count, 0 at the end, or NOT_YET. */
  read: (stream: number, into: Buffer) => number;
  /** Never blocks. Gives a count, which may be 0, or BROKEN. */
  write: (stream: number, data: Buffer) => number;
  close: (stream: number) => void;
  /** Finds the program, or throws the reason why not. */
  locate: (request: LaunchRequest) => Launch;
  start: (launch: Launch, observed: Observed) => Command;
  /** Kills every process that descends from a command of ours. */
  killDescendants: () => void;
  /** True where a FUSE mount, and the outputs on it, might end with one of them. */
  mayDescendantsServeFiles: () => boolean;
  link: (target: string, path: string) => void;
  /** Of the last modification, in seconds since 1970. */
  setTime: (path: string, seconds: number) => void;
  /** `cgroups` is where Linux has them mounted. */
  accounts: (cgroups: string) => Accounts;
  files: Files;
  /** Without these, output artifacts are handed over as files. */
  pipes?: Pipes;
  owners?: Owners;
}

/** For the files of a command that runs as another user than the emissary. */
export interface Owners {
  /** Follows no link. A failure is silent. */
  set: (path: string, uid: number, gid: number) => void;
  /** Whether any process of this machine has the file open for writing. False if that can't be told. */
  hasWriter: (path: string) => boolean;
}

/** Reads a user's files, whose names are bytes. Each call throws an error in the form of Node's. */
export interface Files {
  status: (path: Buffer, followsLink: boolean) => FileStatus;
  /** Without `.` and `..`, in any order. */
  list: (path: Buffer) => Buffer[];
  readLink: (path: Buffer) => Buffer;
  /** Never blocks, even on a FIFO. The descriptor works with node:fs. */
  open: (path: Buffer, followsLink: boolean) => number;
  statusOfOpen: (fd: number) => FileStatus;
}

export interface FileStatus {
  /** With the type's bits. */
  mode: number;
  uid: number;
  gid: number;
  size: number;
  modifiedMs: number;
  changedMs: number;
  /** The same for all names of one file. Empty if it has only one. */
  identity: string;
}

/** Named pipes, which `sleep` takes too. */
export interface Pipes {
  /** A failure is silent. */
  make: (path: string) => void;
  /** Never blocks. Negative while nobody has the pipe open for reading. */
  openForWriting: (path: string) => number;
  /** Never blocks. Gives a count, which may be 0, or BROKEN. */
  write: (pipe: number, data: Buffer) => number;
  close: (pipe: number) => void;
  /** For what goes through one. */
  deflate: Deflate;
}

/** Gives the size of a whole deflate stream, or 0 if it doesn't fit. `level` is libdeflate's. */
export type Deflate = (plain: Buffer, into: Buffer, level: number) => number;

export interface Wake {
  signals: number[];
  filesChanged: boolean;
}

export interface LaunchRequest {
  argv: Buffer[];
  /** Where a script template's source is, should `argv` name it. */
  script: string;
  /** A folder that the emissary can write to. */
  scratch: string;
}

export interface Launch {
  program: Buffer;
  argv: Buffer[];
}

/** The streams that must pass through the emissary. The command may inherit the others. */
export interface Observed {
  stdout: boolean;
  stderr: boolean;
}

export interface Command {
  streams: Stream[];
  /** Reaches the command's process group. */
  signal: (signal: number) => void;
  /** STILL_RUNNING until it has ended. */
  exitCode: () => number;
  /** Whether a signal ended it, as opposed to its own exit with such a code. */
  wasSignalled: () => boolean;
  /** Whether any process that it started is still there. */
  hasDescendants: () => boolean;
  /** Undoes what was set up for this command, such as a terminal's raw mode. */
  release: () => void;
}

/** Bytes that the emissary must copy. */
export interface Stream {
  kind: 'stdin' | 'stdout' | 'stderr';
  from: number;
  to: number;
}

/** The controller's tests and users' retry rules match this wording. */
export function notFoundError(name: string, cause: string): Error {
  return new Error(`failed to find name in PATH: exec: ${JSON.stringify(name)}: ${cause}`);
}

export const NOT_IN_PATH = 'executable file not found in $PATH';
