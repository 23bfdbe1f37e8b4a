// Argo's executor records no modes in a zip, so any user may read and write what it unpacks. Ours
// does record them, and `init` can't know the step's user. So `init` adds `a+rw`, and leaves a list.
// The emissary takes that back, which only the files' owner or root is able to.
import { chmodSync } from 'node:fs';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Files } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';

export const WIDENING = 0o666;
const LIST_LIMIT_BYTES = 8 * 1024 * 1024;
const MODE_DIGITS = 3;

/** `modes` are those that were recorded, by the paths that the step sees. */
export function leaveZipModes(paths: Paths, input: string, modes: Map<string, number>): void {
  let text = '';
  for (const [path, mode] of modes) text += `${String(mode).padStart(MODE_DIGITS, '0')}${path}\0`;
  sharedVolume(paths).makeFolder(folderOf(paths));
  sharedVolume(paths).publish(`${folderOf(paths)}/${input}`, Buffer.from(text), 0o644);
}

export function restoreZipModes(paths: Paths, files: Files): void {
  const shared = sharedVolume(paths);
  if (!shared.has(folderOf(paths))) return;
  for (const input of shared.list(folderOf(paths))) {
    const list = shared.read(`${folderOf(paths)}/${input}`, LIST_LIMIT_BYTES);
    if (list.kind !== 'content') continue;
    for (const record of list.bytes.toString().split('\0')) {
      const [mode, path] = [Number(record.slice(0, MODE_DIGITS)), record.slice(MODE_DIGITS)];
      try {
        // Otherwise a later input, or a command, has changed it since.
        const now = files.status(Buffer.from(path), true).mode & 0o777;
        if (now === (mode | WIDENING)) chmodSync(path, mode);
      } catch {
        // The step runs as another user, and needs the wider mode.
      }
    }
  }
}

function folderOf(paths: Paths): string {
  return `${paths.shared}/zip-modes`;
}
