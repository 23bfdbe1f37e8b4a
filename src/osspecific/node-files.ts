import type { BigIntStats, Stats } from 'node:fs';
import {
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  statSync,
} from 'node:fs';
import type { Files, FileStatus } from './host.ts';

export const nodeFiles: Files = {
  status(path, followsLink) {
    const stat = followsLink ? statSync : lstatSync;
    return describe(stat(path), () => stat(path, { bigint: true }));
  },
  list: (path) => readdirSync(path, 'buffer'),
  readLink: (path) => readlinkSync(path, 'buffer'),
  // Windows has neither flag, and `|` takes a missing one for 0.
  open: (path, followsLink) =>
    openSync(path, constants.O_NONBLOCK | (followsLink ? 0 : constants.O_NOFOLLOW)),
  statusOfOpen: (fd) => describe(fstatSync(fd), () => fstatSync(fd, { bigint: true })),
};

/** An inode's number may not fit a double, and two files must never be taken for one. */
function describe(stats: Stats, exactly: () => BigIntStats): FileStatus {
  const exact = stats.isFile() && stats.nlink > 1 ? exactly() : undefined;
  return {
    // Windows gives a folder no `x` at all, and on Linux nobody could then enter it.
    mode: stats.isDirectory() && !(stats.mode & 0o111) ? stats.mode | 0o111 : stats.mode,
    uid: stats.uid,
    gid: stats.gid,
    size: stats.size,
    modifiedMs: stats.mtimeMs,
    changedMs: stats.ctimeMs,
    identity: exact?.ino ? `${exact.dev}:${exact.ino}` : '',
  };
}
