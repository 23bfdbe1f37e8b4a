import { chmodSync, copyFileSync, renameSync, rmSync } from 'node:fs';
import { reasonOf } from '../../base/errors.ts';
import type { Host, Installer, Wake } from '../host.ts';
import { SIGCHLD, SIGTERM, SIGURG } from '../signals.ts';
import { cgroupAccounts } from './cgroup.ts';
import { Children } from './children.ts';
import { linuxFiles, linuxOwners, linuxPipes } from './files.ts';
import { fifoSigns } from './life-signs.ts';
import { findProgram } from './locate.ts';
import { hasFuseMount } from './process-table.ts';
import { INNER_SIGTERM, openSignalSource, takeSignals } from './signal-source.ts';
import { startCommand } from './start.ts';
import { poll, readStream, writeStream } from './streams.ts';
import {
  sys_adopt_orphans,
  sys_close,
  sys_make_fifo,
  sys_read,
  sys_set_time,
  sys_symlink,
  sys_watch,
  sys_watcher,
} from './syscalls.ts';
import { check, cString } from './values.ts';

export const linuxInstaller: Installer = { prepareSign, installSelf };

/** Only the shim can make one: it needs the C of platform/linux. */
export function createLinuxHost(searchPath: string): Host {
  const children = new Children();
  const signalSource = openSignalSource();
  // A node may have no inotify instances left. poll() skips a negative descriptor.
  const watcher = sys_watcher();
  sys_adopt_orphans();

  const sleep = (reads: number[], writes: number[], timeoutMs: number): Wake => {
    const ready = poll([signalSource, watcher].concat(reads), writes, timeoutMs);
    const signals: number[] = ready[0] === true ? takeSignals(signalSource) : [];
    if (signals.includes(SIGCHLD)) children.reap();
    if (signals.includes(INNER_SIGTERM)) children.signal(SIGTERM);
    return {
      signals: signals.filter((signal) => ![SIGCHLD, SIGURG, INNER_SIGTERM].includes(signal)),
      filesChanged: ready[1] === true && sys_read(watcher, Buffer.alloc(4096)) > 0,
    };
  };

  return {
    signs: fifoSigns,
    prepareSign,
    watch: (folder) => {
      sys_watch(watcher, cString(folder));
    },
    sleep,
    read: readStream,
    write: writeStream,
    close: (stream) => {
      sys_close(stream);
    },
    locate: (request) => ({
      program: findProgram(request.argv[0] ?? Buffer.alloc(0), searchPath),
      argv: request.argv,
    }),
    start: (launch, observed) => startCommand(children, launch, observed),
    killDescendants: () => children.killAll(),
    mayDescendantsServeFiles: () => children.reap() && hasFuseMount(),
    link: (target, path) => {
      check(`link ${path}`, sys_symlink(cString(target), cString(path)));
    },
    setTime: (path, seconds) => {
      check(`set the time of ${path}`, sys_set_time(cString(path), seconds | 0));
    },
    accounts: cgroupAccounts,
    files: linuxFiles,
    pipes: linuxPipes,
    owners: linuxOwners,
  };
}

function prepareSign(path: string): number {
  return sys_make_fifo(cString(path));
}

function installSelf(path: string): void {
  const draft = `${path}.draft`;
  try {
    rmSync(draft, { force: true });
    copyFileSync('/proc/self/exe', draft);
    chmodSync(draft, 0o555);
    renameSync(draft, path);
  } catch (error) {
    throw new Error(`failed to write ${path}: ${reasonOf(error)}`);
  }
}
