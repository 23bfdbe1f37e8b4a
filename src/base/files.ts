import {
  chmodSync,
  closeSync,
  constants,
  existsSync,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { hasErrno, reasonOf } from './errors.ts';

/** `unreadable` lets a parameter's default stand in. A file that is `refused` exists, so it doesn't. */
export type FileContent =
  | { kind: 'content'; bytes: Buffer }
  | { kind: 'unreadable'; cause: string }
  | { kind: 'refused'; cause: string };

const CHUNK_BYTES = 64 * 1024;
const REPLACE_LIMIT_MS = 2000;
const REPLACE_PAUSE_MS = 5;

/** Reads a file that a user's command made, and so may be huge, a FIFO or a folder. */
export function readUserFile(path: string, limitBytes: number): FileContent {
  let fd = -1;
  try {
    // Opening a device or a FIFO has effects, so look first.
    const status = statSync(path);
    if (status.isDirectory()) return { kind: 'unreadable', cause: 'is a directory' };
    if (status.isFile()) fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    if (fd < 0 || !fstatSync(fd).isFile()) {
      return { kind: 'unreadable', cause: 'is not a regular file' };
    }
    return readOpenFile(fd, limitBytes);
  } catch (error) {
    return { kind: 'unreadable', cause: reasonOf(error) };
  } finally {
    if (fd >= 0) closeSync(fd);
  }
}

export function readOpenFile(fd: number, limitBytes: number): FileContent {
  const chunks: Buffer[] = [];
  let size = 0;
  // Files under /proc claim a size of 0, so read to the end.
  while (Math.max(size, fstatSync(fd).size) <= limitBytes) {
    const chunk = Buffer.alloc(CHUNK_BYTES);
    const count = readSync(fd, chunk, 0, chunk.length, null);
    if (count === 0) return { kind: 'content', bytes: Buffer.concat(chunks) };
    chunks.push(chunk.subarray(0, count));
    size += count;
  }
  return { kind: 'refused', cause: `is too large: it has more than ${limitBytes} bytes` };
}

/** Empty if the file can't be read. */
export function readTextOrEmpty(path: string): string {
  try {
    return existsSync(path) ? readFileSync(path, 'utf8') : '';
  } catch {
    return '';
  }
}

/** The path as it is, if it has no real one. In a Windows container that holds for all on a volume. */
export function realPathIfAny(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

/** False too if the path can't be looked at. Whoever opens it then gets that error. */
export function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch {
    return false;
  }
}

export function writeAt(fd: number, data: Buffer, position: number): void {
  let done = 0;
  while (done < data.length) done += writeSync(fd, data, done, data.length - done, position + done);
}

/** Readers see the whole file or none of it. */
export function publishFile(path: string, data: Buffer, mode: number): void {
  const draft = `${path}.${process.pid}.draft`;
  try {
    rmSync(draft, { force: true });
    writeFileSync(draft, data);
    chmodSync(draft, mode);
    replaceFile(draft, path);
  } catch (error) {
    throw new Error(`failed to write ${path}: ${reasonOf(error)}`);
  }
}

/** Windows refuses while a reader, or a virus scanner, has either file open. */
export function replaceFile(draft: string, path: string): void {
  const endAt = performance.now() + REPLACE_LIMIT_MS;
  for (;;) {
    try {
      renameSync(draft, path);
      return;
    } catch (error) {
      const isBusy = hasErrno(error, 'EPERM') || hasErrno(error, 'EBUSY');
      if (process.platform !== 'win32' || !isBusy || performance.now() > endAt) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, REPLACE_PAUSE_MS);
    }
  }
}

export function makeFolder(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    // gVisor says "not permitted" of a folder that is named by its descriptor.
    if (existsSync(path) && statSync(path).isDirectory()) return;
    throw new Error(`failed to make the folder ${path}: ${reasonOf(error)}`);
  }
}
