import { existsSync } from 'node:fs';
import { hasErrno } from '../../base/errors.ts';
import { readTextOrEmpty } from '../../base/files.ts';
import { parseInteger } from '../../base/numbers.ts';
import type { Files } from '../../osspecific/host.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import { realPath } from './area.ts';

const O_ACCMODE = 0o3;
const O_APPEND = 0o2000;

/** The files at or under one path that the command's processes have open for writing just now. */
export class OpenFiles {
  /** By a name relative to the path: whether it is open only for appending. */
  readonly appends = new Map<string, boolean>();
  /** Whether a process kept its files from us, as one that has dropped root does. */
  isIncomplete = false;
  private readonly files: Files;

  constructor(files: Files, path: string) {
    this.files = files;
    if (process.platform === 'win32' || !existsSync(path)) return;
    const root = realPath(path);
    for (const pid of this.ownProcesses()) {
      for (const fd of this.numbersIn(`/proc/${pid}/fd`)) {
        const file = this.targetOf(`/proc/${pid}/fd/${fd}`);
        if (!isAtOrUnder(file, root)) continue;
        const facts = readTextOrEmpty(`/proc/${pid}/fdinfo/${fd}`).split('\n');
        const line = facts.find((fact) => fact.startsWith('flags:')) ?? 'flags:0';
        const flags = parseInt(line.slice('flags:'.length).trim(), 8);
        if ((flags & O_ACCMODE) === 0) continue;
        const name = file.slice(root.length + 1);
        this.appends.set(name, (flags & O_APPEND) !== 0 && (this.appends.get(name) ?? true));
      }
    }
  }

  /** Ours and all below it. Where the kernel doesn't list children, every process that can be seen. */
  private ownProcesses(): string[] {
    if (!existsSync('/proc/thread-self/children')) return this.numbersIn('/proc');
    const pids = ['self'];
    for (let index = 0; index < pids.length; index++) {
      const threads = `/proc/${pids[index] ?? ''}/task`;
      for (const thread of this.numbersIn(threads)) {
        for (const child of readTextOrEmpty(`${threads}/${thread}/children`).split(' ')) {
          if (parseInteger(child) > 0) pids.push(child);
        }
      }
    }
    return pids.slice(1);
  }

  // A process may end, or close a file, at any moment.

  private numbersIn(folder: string): string[] {
    try {
      const names = this.files.list(Buffer.from(folder)).map((name) => name.toString());
      return names.filter((name) => parseInteger(name) >= 0);
    } catch (error) {
      if (!hasErrno(error, 'ENOENT')) this.isIncomplete = true;
      return [];
    }
  }

  private targetOf(link: string): string {
    try {
      return this.files.readLink(Buffer.from(link)).toString();
    } catch (error) {
      if (!hasErrno(error, 'ENOENT')) this.isIncomplete = true;
      return '';
    }
  }
}
