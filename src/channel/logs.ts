// A container's output on its way to the archive: stdout and stderr, in the order of arrival.
import { fstatSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { writeAt } from '../base/files.ts';
import type { Beneath } from '../osspecific/beneath.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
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
  const mark = sharedVolume(paths)
    .list(folder)
    .find((name) => name.startsWith(CUT));
  return mark === undefined ? '' : mark.slice(CUT.length);
}

/** Never throws: the command runs on even if its log is lost. */
export class LogWriter {
  private readonly folder: string;
  private readonly shared: Beneath;
  private fd = -1;
  private size = 0;

  constructor(paths: Paths, container: string) {
    this.folder = containerFolder(paths, container);
    this.shared = sharedVolume(paths);
    try {
      this.fd = this.shared.openForWriting(logFile(paths, container));
      this.size = fstatSync(this.fd).size;
    } catch (error) {
      this.giveUp(reasonOf(error));
    }
  }

  append(data: Buffer): void {
    try {
      if (this.fd >= 0) writeAt(this.fd, data, this.size);
      this.size += data.length;
    } catch (error) {
      this.giveUp(reasonOf(error));
    }
  }

  private giveUp(cause: string): void {
    this.fd = -1;
    this.shared.mark(`${this.folder}/${CUT}${cause.split('/').join('-').slice(0, 100)}`);
  }
}
