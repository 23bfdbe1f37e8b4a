// Other processes, by PID.
import { basename } from 'node:path/win32';
import type { Syscalls } from './syscalls.ts';
import { int64At, textFrom } from './values.ts';

// Access rights.
const TERMINATE = 0x1;
const QUERY = 0x1000;
const READ_MEMORY = 0x410;
const CREATE_THREAD = 0x43a;

// Offsets in a 64-bit PEB, and in its RTL_USER_PROCESS_PARAMETERS.
const PARAMETERS_AT = 0x20;
const COMMAND_LINE_SIZE_AT = 0x70;
const COMMAND_LINE_AT = 0x78;
const ENVIRONMENT_AT = 0x80;
const ENVIRONMENT_SIZE_AT = 0x3f0;

export interface Invocation {
  commandLine: string;
  /** As NAME=value. */
  variables: string[];
}

export function probe(sys: Syscalls, pid: number): number {
  return withProcess(sys, pid, QUERY, () => 0);
}

export function terminate(sys: Syscalls, pid: number, exitCode: number): number {
  return withProcess(sys, pid, TERMINATE, (handle) => sys.terminateProcess(handle, exitCode));
}

export function raiseEvent(sys: Syscalls, pid: number, event: number): number {
  return withProcess(sys, pid, CREATE_THREAD, (handle) => sys.raiseConsoleEvent(handle, event));
}

/** In lower case. Empty if it can't be told. */
export function programName(sys: Syscalls, pid: number): string {
  const path = textFrom((into) =>
    withProcess(sys, pid, QUERY, (handle) => sys.processImage(handle, into)),
  );
  return basename(path).toLowerCase();
}

/** Empty for a process that we may not read. */
export function readInvocation(sys: Syscalls, pid: number): Invocation {
  const invocation: Invocation = { commandLine: '', variables: [] };
  withProcess(sys, pid, READ_MEMORY, (handle) => {
    // A failed read leaves zeros, which lead to empty texts.
    const read = (address: number, size: number): Buffer => {
      const bytes = Buffer.alloc(size);
      sys.readMemory(handle, address, bytes);
      return bytes;
    };
    const address = int64At(read(sys.processBlock(handle) + PARAMETERS_AT, 8), 0);
    const parameters = read(address, ENVIRONMENT_SIZE_AT + 8);
    const text = (at: number, size: number): string =>
      read(int64At(parameters, at), size).toString('utf16le');
    invocation.commandLine = text(COMMAND_LINE_AT, parameters.readUInt16LE(COMMAND_LINE_SIZE_AT));
    invocation.variables = text(ENVIRONMENT_AT, parameters.readUInt32LE(ENVIRONMENT_SIZE_AT)).split(
      '\0',
    );
    return 0;
  });
  return invocation;
}

function withProcess(
  sys: Syscalls,
  pid: number,
  access: number,
  use: (handle: number) => number,
): number {
  const handle = sys.openProcess(pid, access);
  if (handle < 0) return handle;
  try {
    return use(handle);
  } finally {
    sys.closeHandle(handle);
  }
}
