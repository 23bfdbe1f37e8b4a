import { existsSync, realpathSync } from 'node:fs';
import { readTextOrEmpty } from '../../base/files.ts';
import { parseInteger } from '../../base/numbers.ts';
import type { Files } from '../../osspecific/host.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import type { Selection } from '../../tree/selection.ts';
import { judge } from '../../tree/selection.ts';

const O_ACCMODE = 0o3;
const O_APPEND = 0o2000;

/**
 * A selected file at or under `path` that a process of the command has open for writing, or
 * else nothing. One that is open for appending is taken for a log, which is whole at any time.
 */
export function fileBeingWritten(files: Files, path: string, selection: Selection): string {
  if (process.platform === 'win32' || !existsSync(path)) return '';
  const root = realpathSync(path);
  for (const pid of ownProcesses(files)) {
    for (const fd of numbersIn(files, `/proc/${pid}/fd`)) {
      const file = targetOf(files, `/proc/${pid}/fd/${fd}`);
      if (!isAtOrUnder(file, root) || !existsSync(file)) continue;
      if (file !== root && judge(selection, file.slice(root.length)) !== 'yes') continue;
      const facts = readTextOrEmpty(`/proc/${pid}/fdinfo/${fd}`).split('\n');
      const line = facts.find((fact) => fact.startsWith('flags:')) ?? 'flags:0';
      const flags = parseInt(line.slice('flags:'.length).trim(), 8);
      if ((flags & O_ACCMODE) !== 0 && (flags & O_APPEND) === 0) return file;
    }
  }
  return '';
}

/** Ours and all below it. Where the kernel doesn't list children, every process that can be seen. */
function ownProcesses(files: Files): string[] {
  if (!existsSync('/proc/thread-self/children')) return numbersIn(files, '/proc');
  const pids = ['self'];
  for (let index = 0; index < pids.length; index++) {
    const threads = `/proc/${pids[index] ?? ''}/task`;
    for (const thread of numbersIn(files, threads)) {
      for (const child of readTextOrEmpty(`${threads}/${thread}/children`).split(' ')) {
        if (parseInteger(child) > 0) pids.push(child);
      }
    }
  }
  return pids;
}

// A process may end, or close a file, at any moment.

function numbersIn(files: Files, folder: string): string[] {
  try {
    const names = files.list(Buffer.from(folder)).map((name) => name.toString());
    return names.filter((name) => parseInteger(name) >= 0);
  } catch {
    return [];
  }
}

function targetOf(files: Files, link: string): string {
  try {
    return files.readLink(Buffer.from(link)).toString();
  } catch {
    return '';
  }
}
