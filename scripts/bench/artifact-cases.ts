import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../build/tools.ts';
import type { Sample } from './samples.ts';
import type { Link } from './slow-link.ts';

export interface Case {
  /** What a filter picks it by. */
  word: string;
  name: string;
  sample: Sample;
  isPacked?: boolean;
  link?: Link;
  /** For `init` and `wait`. */
  limits?: { cpu?: string; memory: string };
  /** Where upstream would run out of memory within `limits`. */
  upstreamMemory?: Record<'up' | 'down', string>;
  /** Upstream would take too long, or run out of memory. */
  skipsUpstream?: boolean;
  /** Adds rows for the objects that we and s5cmd stored, and for the least that Node's TLS allows. */
  showsAllMakers?: boolean;
  /** Of downloads, where more would take too long. */
  rounds?: number;
  targets?: { up?: number; down?: number; memory?: number; size?: number };
  /** Runs only if a filter names it. */
  isExtra?: boolean;
}

const noise = { kind: 'noise', amount: 512 } as const;
const csv = { kind: 'csv', amount: 512 } as const;
const extra = { skipsUpstream: true, rounds: 1, isExtra: true };
const tight = { limits: { memory: '128Mi' }, ...extra };
const CASES: Case[] = [
  {
    word: 'files',
    name: '1,000 files of 4 KiB, 20 ms away',
    sample: { kind: 'files', amount: 1000 },
    link: { roundTripMs: 20 },
    rounds: 1,
    targets: { up: 1 / 10, down: 1 / 15 },
  },
  {
    word: 'noise',
    name: '512 MiB of noise',
    sample: noise,
    showsAllMakers: true,
    targets: { up: 1 / 6, down: 0.9, memory: 1 / 5 },
  },
  {
    word: 'noise-tgz',
    name: '512 MiB of noise as tgz',
    sample: noise,
    isPacked: true,
    targets: { up: 1 / 6, down: 0.9 },
  },
  {
    word: 'csv',
    name: '512 MiB of CSV as tgz',
    sample: csv,
    isPacked: true,
    targets: { up: 1 / 10, down: 0.4, size: 1.1 },
  },
  {
    word: 'csv-limited',
    name: 'The CSV within 500m and 512Mi',
    sample: csv,
    isPacked: true,
    limits: { cpu: '500m', memory: '512Mi' },
    upstreamMemory: { up: '4Gi', down: '1Gi' },
    targets: { up: 1 / 3, down: 0.4 },
  },
  {
    word: 'source',
    name: "Go's `src` folder as tgz",
    get sample() {
      return { kind: 'tree', path: join(run('go', ['env', 'GOROOT']).trim(), 'src') } as const;
    },
    isPacked: true,
    targets: { down: 0.8 },
  },
  {
    word: 'small',
    name: '20,000 files of 4 KiB',
    sample: { kind: 'files', amount: 20_000 },
    ...extra,
  },
  {
    word: 'huge-file',
    name: '5 GiB of noise as tgz within 128Mi',
    sample: { kind: 'noise', amount: 5120 },
    isPacked: true,
    ...tight,
  },
  {
    word: 'huge-tree',
    name: '100,000 files within 128Mi',
    sample: { kind: 'files', amount: 100_000 },
    ...tight,
  },
  {
    word: 'huge-tgz',
    name: '100,000 files as tgz within 128Mi',
    sample: { kind: 'files', amount: 100_000 },
    isPacked: true,
    ...tight,
  },
];

/** `filter` is words of cases, joined by commas. `huge` stands for all huge ones. `trees` stands alone. */
export function chooseCases(filter?: string): Case[] {
  if (filter === 'trees') return treeCases(process.env.BENCH_TREES);
  const words = filter?.split(',');
  const cases = CASES.filter(({ word, isExtra }) =>
    words ? words.includes(word) || words.includes(word.replace(/^huge-.*/, 'huge')) : !isExtra,
  );
  if (cases.length === 0)
    throw new Error(`the cases are: ${CASES.map(({ word }) => word).join(', ')}`);
  return cases;
}

function treeCases(folder: string | undefined): Case[] {
  if (!folder) throw new Error('set BENCH_TREES to a folder that holds the trees to move');
  return readdirSync(folder).map((name) => ({
    word: name,
    name: `${name} as tgz`,
    sample: { kind: 'tree', path: join(folder, name) },
    isPacked: true,
    targets: { size: 1.1 },
  }));
}
