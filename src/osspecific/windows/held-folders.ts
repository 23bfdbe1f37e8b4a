// Opens a name relative to a folder's handle, with OBJ_DONT_REPARSE, as Go's `os.Root` does.
import { getSystemErrorMap } from 'node:util';
import type { HeldFolders, Purpose } from '../beneath.ts';
import { IS_LINK } from '../beneath.ts';

/** The calls of platform/windows/addon.c. A negative result is a negated Windows error code. */
export interface FolderCalls {
  /** `name` is UTF-16, and the numbers are NtCreateFile's. Gives one of Node's descriptors. */
  openInFolder: (
    folder: number,
    name: Buffer,
    access: number,
    sharing: number,
    disposition: number,
    options: number,
  ) => number;
  /** Fills `into` with the next FILE_FULL_DIR_INFO records. */
  readFolder: (folder: number, into: Buffer, restarts: number) => number;
  libuvError: (code: number) => number;
}

const READ = 0x120089;
const WRITE = 0x120196;
const SHARE_ALL = 7;
const OPEN = 1;
const OPEN_OR_MAKE = 3;
const ANY_KIND = 0;
const FOLDER = 1;
const NO_FOLDER = 0x40;
/** Synchronous, and with a backup's rights where the process has them, as Node opens files. */
const ALWAYS = 0x4020;
const WAYS: Record<Purpose, [access: number, sharing: number, disposition: number, kind: number]> =
  {
    folder: [READ, SHARE_ALL, OPEN, FOLDER],
    'new-folder': [READ, SHARE_ALL, OPEN_OR_MAKE, FOLDER],
    reading: [READ, SHARE_ALL, OPEN, ANY_KIND],
    writing: [WRITE, SHARE_ALL, OPEN_OR_MAKE, NO_FOLDER],
    alone: [READ | WRITE, 0, OPEN_OR_MAKE, NO_FOLDER],
  };

const FILE_NOT_FOUND = 2;
const NO_MORE_FILES = 18;
const REPARSE_POINT_ENCOUNTERED = 4395;
const NAME_SIZE_AT = 60;
const NAME_AT = 68;

export function heldFolders(sys: FolderCalls): HeldFolders {
  return {
    open(folder, name, purpose) {
      const [access, sharing, disposition, kind] = WAYS[purpose];
      const wide = Buffer.from(name, 'utf16le');
      const fd = sys.openInFolder(folder, wide, access, sharing, disposition, kind | ALWAYS);
      if (fd < 0) throw errorOf(sys, -fd);
      return fd;
    },
    list: (folder) => [...namesIn(sys, folder)].filter((name) => name !== '.' && name !== '..'),
  };
}

function* namesIn(sys: FolderCalls, folder: number): Iterable<string> {
  const records = Buffer.alloc(64 * 1024);
  for (let restarts = 1; ; restarts = 0) {
    const code = -sys.readFolder(folder, records, restarts);
    // An empty drive hasn't even a ".".
    if (code === NO_MORE_FILES || (code === FILE_NOT_FOUND && restarts)) return;
    if (code > 0) throw errorOf(sys, code);
    for (let at = 0, size = -1; size !== 0; at += size) {
      size = records.readUInt32LE(at);
      const end = at + NAME_AT + records.readUInt32LE(at + NAME_SIZE_AT);
      yield records.toString('utf16le', at + NAME_AT, end);
    }
  }
}

/** In the form of Node's. */
function errorOf(sys: FolderCalls, windowsCode: number): Error {
  if (windowsCode === REPARSE_POINT_ENCOUNTERED) return new Error(IS_LINK);
  const [code = 'UNKNOWN', reason] = getSystemErrorMap().get(sys.libuvError(windowsCode)) ?? [];
  const text = code === 'UNKNOWN' ? `Windows error ${windowsCode}` : reason;
  return Object.assign(new Error(`${code}: ${text}`), { code });
}
