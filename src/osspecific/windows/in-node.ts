// What the Node program does in its own way. in-shim.ts has the same for the shim.
import { constants, openSync } from 'node:fs';
import { fileSigns } from './life-signs.ts';
import type { Syscalls } from './syscalls.ts';
import { unpack } from './unpack.ts';

/** libuv's flag for a share mode of 0. Node has no name for it. */
const UV_FS_O_EXLOCK = 0x10000000;

export const nodeSigns = fileSigns((path) =>
  openSync(path, constants.O_RDWR | constants.O_CREAT | UV_FS_O_EXLOCK),
);

let loaded: Syscalls | undefined;

export function loadSyscalls(): Syscalls {
  return (loaded ??= unpack<Syscalls>('syscalls.node'));
}
