// What the shim does in its own way. in-node.ts and tools.ts have the same for the Node program.
import { openSync, readdirSync } from 'node:fs';
import { normalize } from 'node:path/win32';
import type { FileStatus } from '../host.ts';
import type { Listed } from './find-executor.ts';
import type { Means } from './host.ts';
import { fileSigns } from './life-signs.ts';
import { programName } from './processes.ts';
import {
  sys_arguments,
  sys_descriptor_status,
  sys_link,
  sys_list_processes,
  sys_open_alone,
  sys_path_status,
  sys_read_link,
  sys_set_time,
} from './shim-calls.ts';
import { cString, shimSyscalls } from './shim-syscalls.ts';
import { errorText } from './values.ts';

/** Five doubles, then the volume's and the file's numbers. */
const STATUS_BYTES = 56;
const IDENTITY_OFFSET = 40;
const LONGEST_LINK_BYTES = 16 * 1024;
const MOST_PROCESSES = 65_536;
/** File, path and drive not found, and a name that no file can have. */
const NOT_FOUND = [2, 3, 15, 123];
const SHARING_VIOLATION = 32;

export const shimMeans: Means = {
  sys: shimSyscalls,
  signs: fileSigns((path) => checked(sys_open_alone(cString(path)))),
  files: {
    status,
    list: (path) => readdirSync(path.toString()).map((name): Buffer => Buffer.from(name)),
    readLink,
    open: (path, _followsLink) => openSync(path.toString(), 'r'),
    statusOfOpen,
  },
  link: (target, path) => {
    checked(sys_link(cString(normalize(target)), cString(path)));
  },
  setTime: (path, seconds) => {
    checked(sys_set_time(cString(path), seconds));
  },
  killTree: (_pid) => false,
};

/** The program's arguments, without its name. */
export function rawArguments(): Buffer[] {
  const bytes = Buffer.alloc(sys_arguments(Buffer.alloc(0)));
  sys_arguments(bytes);
  const words = bytes.toString().split('\0');
  return words.slice(1, words.length - 1).map((word): Buffer => Buffer.from(word));
}

export function listProcesses(): Listed[] {
  const pairs = Buffer.alloc(8 * MOST_PROCESSES);
  const count = checked(sys_list_processes(pairs));
  const listed: Listed[] = [];
  for (let at = 0; at < count; at++) {
    const pid = pairs.readUInt32LE(8 * at);
    listed.push({
      pid,
      ppid: pairs.readUInt32LE(8 * at + 4),
      name: programName(shimSyscalls, pid),
    });
  }
  return listed;
}

function status(path: Buffer, followsLink: boolean): FileStatus {
  const fields = Buffer.alloc(STATUS_BYTES);
  checked(sys_path_status(cString(path.toString()), followsLink ? 1 : 0, fields));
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
    uid: 0,
    gid: 0,
    size: fields.readDoubleLE(8),
    modifiedMs: fields.readDoubleLE(16),
    changedMs: fields.readDoubleLE(24),
    identity: fields.readDoubleLE(32) > 1 ? fields.subarray(IDENTITY_OFFSET).toString('hex') : '',
  };
}

function readLink(path: Buffer): Buffer {
  const target = Buffer.alloc(LONGEST_LINK_BYTES);
  const size = checked(sys_read_link(cString(path.toString()), target));
  const text = target.toString('utf16le', 0, size);
  return Buffer.from(text.replace(/^\\\?\?\\UNC/, '\\').replace(/^\\\?\?\\/, ''));
}

/** Throws an error in the form of Node's. */
function checked(result: number): number {
  if (result >= 0) return result;
  const other = result === -SHARING_VIOLATION ? 'EBUSY' : 'ERRNO';
  if (NOT_FOUND.includes(-result)) throw new Error('ENOENT: no such file or directory');
  throw new Error(`${other}: ${errorText(shimSyscalls, result)}`);
}
