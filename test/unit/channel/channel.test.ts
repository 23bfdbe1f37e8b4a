import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  LARGEST_APPEND,
  readStdoutTail,
  StdoutTailWriter,
} from '../../../src/channel/stdout-tail.ts';
import { handOverParameters, receiveParameters } from '../../../src/handover/parameters.ts';
import { outputsFolder, podPaths } from '../../../src/pod/paths.ts';
import { readProgress } from '../../../src/wait/progress.ts';
import { scratchFolder, seeded } from '../../support/process.ts';

function scratchPaths(t) {
  const paths = podPaths(scratchFolder(t), 'main');
  mkdirSync(outputsFolder(paths), { recursive: true });
  return paths;
}

const noise = (random, size) => Buffer.alloc(size).map(() => random.below(256));

test.for([1, 2, 3])('the tail of stdout is right after every write (seed %i)', (seed, t) => {
  const random = seeded(seed);
  const paths = scratchPaths(t);
  const writer = new StdoutTailWriter(paths);
  let all = Buffer.alloc(0);
  while (all.length < 2_500_000) {
    const chunk = noise(
      random,
      random.pick([1, 4096, LARGEST_APPEND, 1 + random.below(LARGEST_APPEND)]),
    );
    writer.append(chunk);
    all = Buffer.concat([all, chunk]);
    expect(readStdoutTail(paths, 262_146).bytes.equals(all.subarray(-262_146))).toBe(true);
  }
});

test.for([1, 2, 3])('parameters of any bytes survive the hand-over (seed %i)', (seed, t) => {
  const random = seeded(seed);
  const paths = scratchPaths(t);
  const files = Array.from({ length: 30 }, (_, index) => ({
    name: `"\n${index}`,
    path: join(paths.shared, String(index)),
    bytes: random.pick([
      Buffer.alloc(0),
      Buffer.from('\n\n'),
      noise(random, random.below(100_000)),
    ]),
  }));
  for (const { path, bytes } of files) writeFileSync(path, bytes);
  handOverParameters(paths, files, 'final');
  const received = receiveParameters(paths, files.length);
  expect(files.filter(({ name, bytes }) => !received.get(name).bytes.equals(bytes))).toEqual([]);
});

test.for([
  ['1/2', '1/2'],
  ['0/1\n007/10\n \n', '7/10'],
  ['3/2'],
  ['0/0'],
  ['-1/2'],
  ['50%'],
  ['1/2\nnoise'],
  [''],
])('progress %j reads as %j', ([text, progress], t) => {
  const file = join(scratchFolder(t), 'progress');
  writeFileSync(file, text);
  expect(readProgress(file)).toBe(progress);
});
