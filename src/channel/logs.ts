// A container's output on its way to the archive: stdout and stderr, in the order of arrival.
import { existsSync, openSync, readdirSync, writeSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { leaveMark } from '../base/files.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder, outputsFolder } from '../pod/paths.ts';

// The cause is in a file's name, which needs no space on a full disk.
const CUT = 'log-cut-';

export function logFile(paths: Paths, container: string): string {
  return `${outputsFolder(paths)}/${container}.log`;
}

/** Why the log is incomplete. Empty if it is whole. */
export function logFailure(paths: Paths, container: string): string {
  const folder = containerFolder(paths, container);
  if (!existsSync(folder)) return '';
  const mark = readdirSync(folder).find((name) => name.startsWith(CUT));
  return mark === undefined ? '' : mark.slice(CUT.length);
}

/** Never throws: the command runs on even if its log is lost. */
export class LogWriter {
  private readonly folder: string;
  private fd = -1;

  constructor(paths: Paths, container: string) {
    this.folder = containerFolder(paths, container);
    try {
      this.fd = openSync(logFile(paths, container), 'a');
    } catch (error) {
      this.giveUp(reasonOf(error));
    }
  }

  append(data: Buffer): void {
    try {
      let done = 0;
      while (this.fd >= 0 && done < data.length) {
        done += writeSync(this.fd, data, done, data.length - done);
      }
    } catch (error) {
      this.giveUp(reasonOf(error));
    }
  }

  private giveUp(cause: string): void {
    this.fd = -1;
    leaveMark(`${this.folder}/${CUT}${cause.split('/').join('-').slice(0, 100)}`);
  }
}
