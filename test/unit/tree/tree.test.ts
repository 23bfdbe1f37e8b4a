import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { saveTree } from '../../../src/artifacts/save/save.ts';
import { pathDestination } from '../../../src/artifacts/save/to-path.ts';
import { nodeFiles } from '../../../src/osspecific/node-files.ts';
import { beneath, filesBeneath, followOnVolumes } from '../../../src/osspecific/volumes.ts';
import { podPaths } from '../../../src/pod/paths.ts';
import { readTree } from '../../../src/tree/decoder.ts';
import { bytesFrom } from '../../support/archives.ts';
import { scratchFolder } from '../../support/process.ts';

describe('a file that changes while it is saved', () => {
  const SIZE = 1_000_000;
  const overwrite = (path) => fs.writeFileSync(path, 'x', { flag: 'r+' });
  const append = (path) => fs.appendFileSync(path, 'more');

  async function saveWhile(t, change, tolerates) {
    const [path, stored] = ['file', 'stored'].map((name) => join(scratchFolder(t), name));
    fs.writeFileSync(path, Buffer.alloc(SIZE));
    fs.utimesSync(path, 1, 1);
    await sleep(20);
    await using tree = await readTree(nodeFiles, path);
    change(path);
    const warnings = [];
    const log = { info() {}, warn: (message) => warnings.push(message) };
    const packing = { format: 'none', level: 0, root: 'root' };
    const options = { name: 'a', log, tolerates };
    const error = await saveTree(tree, pathDestination(stored), packing, options).catch(String);
    return { error, warnings, size: fs.statSync(stored, { throwIfNoEntry: false })?.size };
  }
  const HARMLESS = ['grew', 'touched', 'vanished'];

  test('is stored as it was when opened, with a warning, if it only grew', async (t) => {
    expect(await saveWhile(t, append, HARMLESS)).toEqual({
      error: undefined,
      warnings: [expect.stringContaining('as they were when opened')],
      size: SIZE,
    });
  });

  test('is stored if only its time changed', async (t) => {
    const stored = await saveWhile(t, (path) => fs.utimesSync(path, 2, 2), HARMLESS);
    expect(stored).toEqual({ error: undefined, warnings: [], size: SIZE });
  });

  const refused = {
    shrinks: [(path) => fs.truncateSync(path, 10), HARMLESS],
    'is written over': [overwrite, HARMLESS],
    'is written over and grows': [(path) => [overwrite(path), append(path)], HARMLESS],
    'is written over and gets its old time back': [
      (path) => [overwrite(path), fs.utimesSync(path, 1, 1)],
      HARMLESS,
    ],
    'grows while the command still runs': [append, []],
  };
  test.for(Object.keys(refused))('is an error, and is not stored, if it %s', async (how, t) => {
    expect(await saveWhile(t, ...refused[how])).toMatchObject({
      error: expect.stringContaining('changed while it was being read'),
      size: undefined,
    });
  });
});

test('a folder that is swapped for a link during the walk leads to no file outside', async (t) => {
  const [volume, secrets] = [scratchFolder(t), scratchFolder(t)];
  fs.mkdirSync(join(volume, 'd'));
  fs.writeFileSync(join(volume, 'd/a'), Buffer.alloc(1_000_000));
  fs.writeFileSync(join(volume, 'd/token'), 'own');
  fs.writeFileSync(join(secrets, 'token'), 'secret');
  using files = filesBeneath(beneath(volume));
  await using tree = await readTree(files, volume);
  const read = {};
  for await (const { name, content } of tree.items(() => {})) {
    if (String(name) === 'd/a') {
      fs.renameSync(join(volume, 'd'), join(volume, 'old'));
      fs.symlinkSync(secrets, join(volume, 'd'));
    }
    read[name] = String(await bytesFrom(content));
  }
  expect(read['d/token']).toBe('own');
});

test("links on volumes are read as the step's container would read them", (t) => {
  const paths = podPaths(scratchFolder(t), 'wait');
  const data = `${paths.mainVolumes}/data`;
  fs.mkdirSync(data, { recursive: true });
  const links = {
    absolute: '/other/x',
    relative: '../data/y',
    loop: 'loop',
    out: '../../argo/secret',
  };
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(data, name));
  const follow = (path, keepsLastLink = false) =>
    followOnVolumes(path, { mounts: ['/data/', '/other'] }, paths, { keepsLastLink });
  expect(follow('/data/absolute/f')).toBe(`${paths.mainVolumes}/other/x/f`);
  expect(follow('/data/relative/')).toBe(`${data}/y`);
  expect(follow('/data/out', true)).toBe(`${data}/out`);
  expect(() => follow('/data/loop')).toThrow('too many levels');
  expect(() => follow('/data/out/key', true)).toThrow('leads to /argo/secret/key');
});
