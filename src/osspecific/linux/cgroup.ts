import { existsSync } from 'node:fs';
import { readTextOrEmpty } from '../../base/files.ts';
import { countDigits } from '../../base/numbers.ts';
import type { Accounts } from '../usage.ts';
import { UNKNOWN } from '../usage.ts';

/** Version 1 writes "no limit" as a number near 2^63. */
const NO_LIMIT_FROM = 1e18;
/** The kernel charges in batches, so the peak may stop just short of the limit. */
const AT_LIMIT = 0.98;

/** `mount` is where the cgroup file systems are. */
export function cgroupAccounts(mount: string): Accounts {
  const memberships = readTextOrEmpty('/proc/self/cgroup').split('\n');
  /** A container sees its own cgroup at the top, unless it is privileged. */
  const find = (top: string, controller: string): string => {
    for (const line of memberships) {
      const parts = line.split(':');
      const own = `${top}${parts.slice(2).join(':')}`;
      const controllers = parts.slice(1, 2).join('').split(',');
      if (controllers.includes(controller) && existsSync(own)) return own;
    }
    return top;
  };
  if (existsSync(`${mount}/cgroup.controllers`)) return version2(find(mount, ''));
  const folderOf = (controller: string): string => find(`${mount}/${controller}`, controller);
  return version1(folderOf('memory'), folderOf('cpu'), folderOf('cpuacct'), folderOf('blkio'));
}

function version2(folder: string): Accounts {
  const read = (name: string): string => readTextOrEmpty(`${folder}/${name}`);
  return {
    usage: () => {
      const stat = read('memory.stat');
      const cpu = read('cpu.stat');
      const io = read('io.stat');
      const hasIo = io !== '' || existsSync(`${folder}/io.stat`);
      const memoryBytes = plus(entry(stat, 'anon'), entry(stat, 'shmem'));
      return {
        memoryBytes,
        cacheBytes: beyond(numberAt(read('memory.current'), 0), memoryBytes),
        peakBytes: numberAt(read('memory.peak'), 0),
        cpuSeconds: per(entry(cpu, 'usage_usec'), 1e6),
        throttledSeconds: per(entry(cpu, 'throttled_usec'), 1e6),
        throttledPeriods: entry(cpu, 'nr_throttled'),
        readBytes: hasIo ? total(io, ' rbytes=') : UNKNOWN,
        writtenBytes: hasIo ? total(io, ' wbytes=') : UNKNOWN,
      };
    },
    limits: () => {
      const cpu = read('cpu.max');
      const period = numberAt(cpu, cpu.indexOf(' ') + 1);
      return {
        memoryBytes: numberAt(read('memory.max'), 0),
        cpuCores: per(numberAt(cpu, 0), period),
        cpuPeriodSeconds: per(period, 1e6),
        diesWhole: read('memory.oom.group').startsWith('1'),
      };
    },
    memoryKills: () => entry(read('memory.events'), 'oom_kill'),
    hasHitMemoryLimit: () => entry(read('memory.events'), 'oom') > 0,
  };
}

function version1(memory: string, cpu: string, cpuacct: string, blkio: string): Accounts {
  const single = (path: string): number => numberAt(readTextOrEmpty(path), 0);
  const peak = (): number => single(`${memory}/memory.max_usage_in_bytes`);
  const limit = (): number => {
    const bytes = single(`${memory}/memory.limit_in_bytes`);
    return bytes < NO_LIMIT_FROM ? bytes : UNKNOWN;
  };
  return {
    usage: () => {
      const stat = readTextOrEmpty(`${memory}/memory.stat`);
      const throttling = readTextOrEmpty(`${cpu}/cpu.stat`);
      const io = readTextOrEmpty(`${blkio}/blkio.throttle.io_service_bytes`);
      const memoryBytes = plus(entry(stat, 'total_rss'), entry(stat, 'total_shmem'));
      return {
        memoryBytes,
        cacheBytes: beyond(single(`${memory}/memory.usage_in_bytes`), memoryBytes),
        peakBytes: peak(),
        cpuSeconds: per(single(`${cpuacct}/cpuacct.usage`), 1e9),
        throttledSeconds: per(entry(throttling, 'throttled_time'), 1e9),
        throttledPeriods: entry(throttling, 'nr_throttled'),
        readBytes: io === '' ? UNKNOWN : total(io, ' Read '),
        writtenBytes: io === '' ? UNKNOWN : total(io, ' Write '),
      };
    },
    limits: () => {
      const period = single(`${cpu}/cpu.cfs_period_us`);
      return {
        memoryBytes: limit(),
        cpuCores: per(single(`${cpu}/cpu.cfs_quota_us`), period),
        cpuPeriodSeconds: per(period, 1e6),
        diesWhole: false,
      };
    },
    memoryKills: () => entry(readTextOrEmpty(`${memory}/memory.oom_control`), 'oom_kill'),
    hasHitMemoryLimit: () => limit() > 0 && peak() >= limit() * AT_LIMIT,
  };
}

/** `max` and `-1` stand for no limit. */
function numberAt(text: string, at: number): number {
  const digits = countDigits(text, at);
  return digits === 0 ? UNKNOWN : Number(text.slice(at, at + digits));
}

/** The value in the line `NAME VALUE`. */
function entry(text: string, name: string): number {
  const at = `\n${text}`.indexOf(`\n${name} `);
  return at < 0 ? UNKNOWN : numberAt(text, at + name.length + 1);
}

/** Of the values after each `label`, which is there once for a device. */
function total(text: string, label: string): number {
  let sum = 0;
  for (const rest of text.split(label).slice(1)) sum += Math.max(numberAt(rest, 0), 0);
  return sum;
}

function plus(value: number, optional: number): number {
  return value < 0 ? UNKNOWN : value + Math.max(optional, 0);
}

function beyond(whole: number, part: number): number {
  return whole < 0 || part < 0 ? UNKNOWN : Math.max(whole - part, 0);
}

function per(value: number, unit: number): number {
  return value < 0 || unit <= 0 ? UNKNOWN : value / unit;
}
