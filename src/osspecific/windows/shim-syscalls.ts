import { sys_call, sys_set_argument } from './shim-calls.ts';
import type { Syscalls } from './syscalls.ts';

const NO_BYTES = Buffer.alloc(0);

export const shimSyscalls: Syscalls = {
  closeHandle: (handle) => call('closeHandle', [handle]),
  standardHandle: (fd) => call('standardHandle', [fd]),
  waitForAny: (handles, timeoutMs) => call('waitForAny', [handles, timeoutMs]),
  watchFolder: (path) => call('watchFolder', [path]),
  watchAgain: (watch) => call('watchAgain', [watch]),
  describeError: (code, into) => call('describeError', [code, into]),
  createPipe: (name) => call('createPipe', [name]),
  openWriteEnd: (name) => call('openWriteEnd', [name]),
  readPipe: (pipe, into) => call('readPipe', [pipe, into]),
  watchPipe: (pipe) => call('watchPipe', [pipe]),
  closePipe: (pipe) => call('closePipe', [pipe]),
  startWrite: (handle, data) => call('startWrite', [handle, data]),
  threadResult: (thread) => call('threadResult', [thread]),
  createProcess: (program, commandLine, stdio, flags, facts) =>
    call('createProcess', [program, commandLine, stdio, flags, facts]),
  resumeThread: (thread) => call('resumeThread', [thread]),
  openProcess: (pid, access) => call('openProcess', [pid, access]),
  terminateProcess: (process, exitCode) => call('terminateProcess', [process, exitCode]),
  processResult: (process) => call('processResult', [process]),
  processImage: (process, into) => call('processImage', [process, into]),
  processBlock: (process) => call('processBlock', [process]),
  readMemory: (process, address, into) => call('readMemory', [process, address, into]),
  createJob: (limitFlags) => call('createJob', [limitFlags]),
  assignToJob: (job, process) => call('assignToJob', [job, process]),
  terminateJob: (job, exitCode) => call('terminateJob', [job, exitCode]),
  queryJob: (job, kind, into) => call('queryJob', [job, kind, into]),
  hasConsole: () => call('hasConsole', []),
  catchConsoleEvents: (events) => call('catchConsoleEvents', [events]),
  takeConsoleEvents: () => call('takeConsoleEvents', []),
  raiseConsoleEvent: (process, event) => call('raiseConsoleEvent', [process, event]),
  breakGroup: (leader) => call('breakGroup', [leader]),
};

function call(name: string, values: (number | Buffer)[]): number {
  values.forEach((value, index) => {
    if (typeof value === 'number') sys_set_argument(index, value, NO_BYTES);
    else sys_set_argument(index, 0, value);
  });
  return sys_call(cString(name));
}

export function cString(text: string): Buffer {
  return Buffer.from(`${text}\0`);
}
