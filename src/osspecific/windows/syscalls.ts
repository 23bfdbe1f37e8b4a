/** The calls of platform/windows/syscalls.c. A negative result is a negated error code. */
export interface Syscalls {
  closeHandle: (handle: number) => number;
  standardHandle: (fd: number) => number;
  /** Takes at most 64 handles. Gives 1 if one was signalled, and 0 if time ran out. */
  waitForAny: (handles: Buffer, timeoutMs: number) => number;
  /** Gives a handle that is signalled once a file is made or renamed, until `watchAgain`. */
  watchFolder: (path: Buffer) => number;
  watchAgain: (watch: number) => number;
  /** Gives the size in bytes. */
  describeError: (code: number, into: Buffer) => number;

  /** Gives the read end, which is no handle: it is only for the calls below. */
  createPipe: (name: Buffer) => number;
  openWriteEnd: (name: Buffer) => number;
  /** Never blocks. Gives 0 if nothing is there, and fails at the end. */
  readPipe: (pipe: number, into: Buffer) => number;
  /** Gives a handle that is signalled when `readPipe` has news. The pipe owns it. */
  watchPipe: (pipe: number) => number;
  closePipe: (pipe: number) => number;
  /** Gives a thread, whose result is the count written, or 0 on a failure. */
  startWrite: (handle: number, data: Buffer) => number;
  threadResult: (thread: number) => number;

  /** Fills `facts` with a PROCESS_INFORMATION. */
  createProcess: (
    program: Buffer,
    commandLine: Buffer,
    stdio: Buffer,
    flags: number,
    facts: Buffer,
  ) => number;
  resumeThread: (thread: number) => number;
  openProcess: (pid: number, access: number) => number;
  terminateProcess: (process: number, exitCode: number) => number;
  processResult: (process: number) => number;
  /** Gives the size of the program's path, in bytes. */
  processImage: (process: number, into: Buffer) => number;
  /** Gives the address of its PEB. */
  processBlock: (process: number) => number;
  readMemory: (process: number, address: number, into: Buffer) => number;

  createJob: (limitFlags: number) => number;
  assignToJob: (job: number, process: number) => number;
  terminateJob: (job: number, exitCode: number) => number;
  /** Fills `into` with the record of that JOBOBJECTINFOCLASS. */
  queryJob: (job: number, kind: number, into: Buffer) => number;

  hasConsole: () => number;
  /** Takes a bit for each event, and gives a handle that is signalled when one arrives. */
  catchConsoleEvents: (events: number) => number;
  takeConsoleEvents: () => number;
  raiseConsoleEvent: (process: number, event: number) => number;
  breakGroup: (leader: number) => number;
}
