import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { makeFolder, publishFile } from '../../base/files.ts';
import { VERSION } from '../../base/version.ts';
import { embeddedFile } from '../assets.ts';

/** Loads an embedded module that works only as a real file, with the files that it needs. */
export function unpack<Module>(name: string, ...companions: string[]): Module {
  // Whoever can write beside the program could replace it anyway. In a shared temporary folder,
  // only a fresh name is safe from a planted file.
  const places = [
    () => join(dirname(process.execPath), `.argoexec-${VERSION}`),
    () => mkdtempSync(join(tmpdir(), 'argoexec-')),
  ];
  const faults: string[] = [];
  for (const place of places) {
    try {
      const folder = place();
      for (const file of [...companions, name]) provide(join(folder, file), embeddedFile(file));
      return load(join(folder, name));
    } catch (error) {
      faults.push(messageOf(error));
    }
  }
  throw new Error(`found no folder that argoexec can write to and run from (${faults.join('; ')})`);
}

/** `require` needs a file's real path, which Windows may not give on a volume. */
function load<Module>(path: string): Module {
  if (!path.endsWith('.node')) return createRequire(process.execPath)(path);
  const addon = { exports: Object.create(null) };
  process.dlopen(addon, path);
  return addon.exports;
}

function provide(path: string, content: Buffer): void {
  const isThere = (): boolean => existsSync(path) && readFileSync(path).equals(content);
  if (isThere()) return;
  try {
    makeFolder(dirname(path));
    publishFile(path, content, 0o755);
  } catch (error) {
    // Another container was quicker, and has the file in use.
    if (!isThere()) throw error;
  }
}
