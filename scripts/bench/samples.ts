import { randomBytes } from 'node:crypto';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { seeded } from '../../test/support/process.ts';
import { BUILD } from '../build/tools.ts';

/** `amount` is files of 4 KiB, or MiB. A tree is a copy of the folder at `path`. */
export type Sample =
  { kind: 'files' | 'noise' | 'csv'; amount: number } | { kind: 'tree'; path: string };

const MIB = 2 ** 20;

/** Gives a folder that holds the sample under the name `data`. It is kept under build/. */
export function sampleFolder(sample: Sample): string {
  const label = sample.kind === 'tree' ? basename(sample.path) : sample.amount;
  const folder = join(BUILD, 'bench-samples', `${sample.kind}-${label}`);
  if (existsSync(join(folder, 'data'))) return folder;
  const draft = join(folder, 'draft');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  if (sample.kind === 'tree') cpSync(sample.path, draft, { recursive: true, dereference: true });
  else generate(draft, sample.kind, sample.amount);
  renameSync(draft, join(folder, 'data'));
  return folder;
}

function generate(draft: string, kind: Sample['kind'], amount: number): void {
  const random = seeded(1);
  for (let index = 0; index < amount; index++) {
    if (kind !== 'files') {
      appendFileSync(draft, kind === 'csv' ? csvRows(random, index) : randomBytes(MIB));
      continue;
    }
    const sub = join(draft, String(Math.floor(index / 500)));
    if (index % 500 === 0) mkdirSync(sub, { recursive: true });
    writeFileSync(join(sub, `file-${index}`), randomBytes(4096));
  }
}

function csvRows({ below, pick }: ReturnType<typeof seeded>, part: number): string {
  const states = ['created', 'paid', 'packed', 'shipped', 'delivered', 'returned'];
  let text = '';
  for (let row = part * 20_000; text.length < MIB; row++) {
    text += `${row},${1_700_000_000 + row * 3 + below(3)},customer-${below(50_000)},${pick(states)},${below(100_000) / 100}\n`;
  }
  return text.slice(0, MIB);
}
