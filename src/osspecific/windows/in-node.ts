// What the Node program does in its own way. in-shim.ts has the same for the shim.
import { constants, openSync } from 'node:fs';
import type { FolderCalls } from './held-folders.ts';
import { fileSigns } from './life-signs.ts';
import type { Syscalls } from './syscalls.ts';
import { unpack } from './unpack.ts';

/** libuv's flag for a share mode of 0. Node has no name for it. */
const UV_FS_O_EXLOCK = 0x10000000;

export const nodeSigns = fileSigns((path) =>
  openSync(path, constants.O_RDWR | constants.O_CREAT | UV_FS_O_EXLOCK),
);

let loaded: (Syscalls & FolderCalls) | undefined;

export function loadSyscalls(): Syscalls & FolderCalls {
  return (loaded ??= unpack<Syscalls & FolderCalls>('syscalls.node'));
}
