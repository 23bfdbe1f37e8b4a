// scriptc frees a value of its own at the end of each turn of a loop, even where only one branch has made it.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bindings } from '../../../scripts/build/shim.ts';
import { PROJECT, run } from '../../../scripts/build/tools.ts';
import { scratchFolder } from '../../support/process.ts';

function inC(t, entry, ...flags) {
  const output = join(scratchFolder(t), 'out.c');
  const scriptc = join(PROJECT, 'node_modules/.bin/scriptc');
  run(process.execPath, [scriptc, 'build', entry, ...flags, '--emit=c', '-o', output]);
  return readFileSync(output, 'utf8');
}

/** The functions that, in a loop, free such a value outside the block that has set it. */
function faultyFunctions(c) {
  const found = new Set();
  let [name, blocks, setIn] = ['', [], new Map()];
  for (const line of c.replaceAll(/\/\*.*?\*\//g, '').split('\n')) {
    const text = line.trim();
    if (!line.startsWith(' ')) {
      if (text.endsWith('{')) [name, blocks, setIn] = [/\w+(?=\()/.exec(text)?.[0], [], new Map()];
      continue;
    }
    if (text.startsWith('}')) blocks.pop();
    const [, set] = /^(sc_l__x25_\w+) = /.exec(text) ?? [];
    if (set) setIn.set(set, [...blocks]);
    const around = setIn.get(/release\w*\((\w+)\);/.exec(text)?.[1]) ?? [];
    const isInLoop = around.some((block) => block.isLoop && blocks.includes(block));
    if (isInLoop && !blocks.includes(around.at(-1))) found.add(name);
    if (text.endsWith('{')) blocks.push({ isLoop: /^(for|while|do)\b/.test(text) });
  }
  return [...found];
}

test('a known case is found, so scriptc still needs this check', (t) => {
  const entry = join(scratchFolder(t), 'faulty.ts');
  writeFileSync(
    entry,
    `function faulty(items: string[]): void {
      for (const item of items) for (const each of item === '' ? items : [item]) console.log(each);
    }
    faulty('a,'.split(','));`,
  );
  expect(faultyFunctions(inC(t, entry))).toEqual([expect.stringContaining('faulty')]);
});

test('the shim has no such loop', (t) => {
  const ffi = join(scratchFolder(t), 'ffi.json');
  const manifest = { ...bindings('src/osspecific/linux/syscalls.ts', 'i32'), libraries: [] };
  writeFileSync(ffi, JSON.stringify(manifest));
  expect(faultyFunctions(inC(t, join(PROJECT, 'src/shim/main.ts'), '--ffi', ffi))).toEqual([]);
});
