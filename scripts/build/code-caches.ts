// Usage: node --random-seed=1 code-caches.ts FILE... Writes V8's code cache beside each script.
// With another seed in each process, no two builds would be the same.
import { readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

/** Larger chunks, but for the joined one, are libraries, of which little ever runs: their bytecode would only take memory. */
const LARGEST_EAGER_CHUNK = 96 * 1024;

for (const file of process.argv.slice(2)) {
  const script = readFileSync(file, 'utf8');
  // V8 would leave each function to be compiled at its first call, in every pod.
  if (script.length <= LARGEST_EAGER_CHUNK || file.endsWith('joined.js'))
    setFlagsFromString('--no-lazy');
  const compiled = new Script(script);
  // A cache is refused by a process that has other flags.
  setFlagsFromString('--lazy');
  writeFileSync(`${file}.cache`, compiled.createCachedData());
}
