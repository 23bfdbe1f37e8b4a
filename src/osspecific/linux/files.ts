import type { Files, FileStatus, Owners, Pipes } from '../host.ts';
import { writeStream } from './streams.ts';
import {
  sys_close,
  sys_deflate,
  sys_descriptor_status,
  sys_make_fifo,
  sys_no_follow_flag,
  sys_open,
  sys_path_status,
  sys_read_folder,
  sys_read_link,
  sys_resize_pipe,
  sys_set_owner,
  sys_try_read_lease,
} from './syscalls.ts';
import {
  cString,
  EAGAIN,
  ENOENT,
  ENOTDIR,
  errorText,
  O_NONBLOCK,
  O_WRONLY,
  terminated,
} from './values.ts';

/** Seven doubles, then the device and the inode. */
const STATUS_BYTES = 72;
const IDENTITY_OFFSET = 56;
// The layout of struct linux_dirent64.
const RECORD_LENGTH_OFFSET = 16;
const NAME_OFFSET = 19;
const DOT = 46;
const LONGEST_LINK_BYTES = 4096;
/** The most that needs no privilege. */
const PIPE_BYTES = 1024 * 1024;

export const linuxFiles: Files = { status, list, readLink, open, statusOfOpen };

export const linuxPipes: Pipes = {
  make: (path) => {
    sys_make_fifo(cString(path));
  },
  openForWriting: (path) => {
    const fd = sys_open(cString(path), O_WRONLY | O_NONBLOCK);
    if (fd >= 0) sys_resize_pipe(fd, PIPE_BYTES);
    return fd;
  },
  write: writeStream,
  close: (pipe) => {
    sys_close(pipe);
  },
  deflate: (plain, into, level) => sys_deflate(plain, into, level),
};

export const linuxOwners: Owners = {
  set: (path, uid, gid) => {
    sys_set_owner(cString(path), uid | 0, gid | 0);
  },
  // The kernel refuses a read lease on a file that is open for writing.
  hasWriter: (path) => sys_try_read_lease(cString(path)) === -EAGAIN,
};

function status(path: Buffer, followsLink: boolean): FileStatus {
  const fields = Buffer.alloc(STATUS_BYTES);
  checked(sys_path_status(terminated(path), followsLink ? 1 : 0, fields));
  return decodeStatus(fields);
}

function statusOfOpen(fd: number): FileStatus {
  const fields = Buffer.alloc(STATUS_BYTES);
  checked(sys_descriptor_status(fd, fields));
  return decodeStatus(fields);
}

function decodeStatus(fields: Buffer): FileStatus {
  return {
    mode: fields.readDoubleLE(0),
    uid: fields.readDoubleLE(8),
    gid: fields.readDoubleLE(16),
    size: fields.readDoubleLE(24),
    modifiedMs: fields.readDoubleLE(32),
    changedMs: fields.readDoubleLE(40),
    identity: fields.readDoubleLE(48) > 1 ? fields.subarray(IDENTITY_OFFSET).toString('hex') : '',
  };
}

function list(path: Buffer): Buffer[] {
  const fd = open(path, true);
  const records = Buffer.alloc(32 * 1024);
  const names: Buffer[] = [];
  try {
    for (;;) {
      const size = checked(sys_read_folder(fd, records));
      if (size === 0) return names;
      for (let at = 0; at < size; at += records.readUInt16LE(at + RECORD_LENGTH_OFFSET)) {
        const rest = records.subarray(at + NAME_OFFSET);
        const name = rest.subarray(0, rest.indexOf(0));
        const isDots = name.length <= 2 && name[0] === DOT && name[name.length - 1] === DOT;
        if (!isDots) names.push(Buffer.concat([name]));
      }
    }
  } finally {
    sys_close(fd);
  }
}

function readLink(path: Buffer): Buffer {
  const target = Buffer.alloc(LONGEST_LINK_BYTES);
  return target.subarray(0, checked(sys_read_link(terminated(path), target)));
}

function open(path: Buffer, followsLink: boolean): number {
  return checked(sys_open(terminated(path), O_NONBLOCK | (followsLink ? 0 : sys_no_follow_flag())));
}

function checked(result: number): number {
  if (result >= 0) return result;
  const code = result === -ENOENT ? 'ENOENT' : result === -ENOTDIR ? 'ENOTDIR' : 'ERRNO';
  throw new Error(`${code}: ${errorText(result)}`);
}
