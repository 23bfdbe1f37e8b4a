import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { PROJECT, run } from './tools.ts';

const LIST = 'platform/windows/nanoserver-dlls.list';

/** A program that imports a missing DLL ends at once with 0xC0000135, and says nothing. Gives the DLLs. */
export function checkImports(file: string): string[] {
  const present = readFileSync(join(PROJECT, LIST), 'utf8').split(/\r?\n/);
  const headers = run('x86_64-w64-mingw32-objdump', ['-p', file]);
  const imported = [...headers.matchAll(/DLL Name: (\S+)/g)].map(([, name = '']) =>
    name.toLowerCase(),
  );
  if (imported.length === 0) throw new Error(`found no imports in ${file}`);
  const missing = imported.filter((name) => !present.includes(name));
  if (missing.length > 0) {
    throw new Error(`${basename(file)} imports ${missing.join(', ')}, which ${LIST} doesn't have`);
  }
  return imported;
}
