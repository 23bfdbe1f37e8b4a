import { closeSync, openSync, readdirSync, readSync } from 'node:fs';
import { readUserFile } from '../../base/files.ts';
import { parseInteger } from '../../base/numbers.ts';

const LARGEST_TABLE_BYTES = 1024 * 1024;

export interface ProcessEntry {
  pid: number;
  parent: number;
  name: string;
  /** In clock ticks since boot. */
  startedAt: number;
}

/** The live processes. Empty if /proc is missing or belongs to another PID namespace. */
export function listProcesses(): ProcessEntry[] {
  const entries: ProcessEntry[] = [];
  const self = readProcess('self');
  if (self === undefined || self.pid !== process.pid) return entries;
  for (const name of readdirSync('/proc')) {
    const entry = parseInteger(name) > 0 ? readProcess(name) : undefined;
    if (entry !== undefined) entries.push(entry);
  }
  return entries;
}

export function descendantsOf(pid: number, entries: ProcessEntry[]): number[] {
  const family = new Set<number>([pid]);
  let known = 0;
  while (known < family.size) {
    known = family.size;
    for (const entry of entries) if (family.has(entry.parent)) family.add(entry.pid);
  }
  return entries.map((entry) => entry.pid).filter((other) => other !== pid && family.has(other));
}

/**
 * Tells containers apart: it begins with the ID of a mount, which no other mount namespace has.
 * Unlike /proc/PID/ns/mnt, it can be read across UIDs.
 */
export function firstMountOf(pid: number): string {
  return readStart(`/proc/${pid}/mountinfo`).split(' ')[0] ?? '';
}

export function hasFuseMount(): boolean {
  const table = readUserFile('/proc/self/mountinfo', LARGEST_TABLE_BYTES);
  return table.kind === 'content' && table.bytes.toString().includes(' - fuse');
}

function readProcess(name: string): ProcessEntry | undefined {
  const text = readStart(`/proc/${name}/stat`);
  const open = text.indexOf(' (');
  const close = text.lastIndexOf(') ');
  if (open < 0 || close < 0) return undefined;
  const fields = text.slice(close + 2).split(' ');
  // A zombie with one thread has ended. With more, only its first thread has.
  if (fields.length < 20 || (fields[0] === 'Z' && fields[17] === '1')) return undefined;
  return {
    pid: Number(text.slice(0, open)),
    parent: Number(fields[1] ?? ''),
    name: text.slice(open + 2, close),
    startedAt: Number(fields[19] ?? ''),
  };
}

/** Empty for a process that has gone. */
function readStart(path: string): string {
  let fd = -1;
  try {
    fd = openSync(path, 'r');
    const bytes = Buffer.alloc(1024);
    return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, null)).toString();
  } catch {
    return '';
  } finally {
    if (fd >= 0) closeSync(fd);
  }
}
