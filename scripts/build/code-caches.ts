// Usage: node --random-seed=1 code-caches.ts eager|lazy FILE... Writes V8's code cache beside each
// script. With another seed in each process, no two builds would be the same.
import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

const [kind, ...files] = process.argv.slice(2);
for (const file of files) {
  // V8 would leave each function to be compiled at its first call, in every pod.
  if (kind === 'eager') setFlagsFromString('--no-lazy');
  const compiled = new Script(readFileSync(file, 'utf8'));
  // A cache is refused by a process that has other flags.
  setFlagsFromString('--lazy');
  writeFileSync(`${file}.cache`, compiled.createCachedData());
}
