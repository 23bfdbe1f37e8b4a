import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { confinedFiles, nodeFiles } from '../../../src/osspecific/node-files.ts';
import { followOnVolumes } from '../../../src/osspecific/volumes.ts';
import { podPaths } from '../../../src/pod/paths.ts';
import { readTree } from '../../../src/tree/decoder.ts';
import { bytesFrom } from '../../support/archives.ts';
import { scratchFolder } from '../../support/process.ts';

describe('a file that changes while it is read', () => {
  const changes = {
    grows: (path) => fs.appendFileSync(path, 'more'),
    shrinks: (path) => fs.truncateSync(path, 10),
    'is written to': (path) => fs.writeFileSync(path, 'x', { flag: 'r+' }),
  };
  test.for(Object.keys(changes))('is an error before its last byte if it %s', async (how, t) => {
    const path = join(scratchFolder(t), 'file');
    fs.writeFileSync(path, Buffer.alloc(1_000_000));
    fs.utimesSync(path, 1, 1);
    await using tree = await readTree(nodeFiles, path);
    changes[how](path);
    let given = 0;
    const reading = async () => {
      for await (const { content } of tree.items)
        for await (const chunk of content) given += chunk.length;
    };
    await expect(reading()).rejects.toThrow('changed while it was being read');
    expect(given).toBeLessThan(1_000_000);
  });
});

test('a folder that is swapped for a link during the walk leads to no file outside', async (t) => {
  const [volume, secrets] = [scratchFolder(t), scratchFolder(t)];
  fs.mkdirSync(join(volume, 'd'));
  fs.writeFileSync(join(volume, 'd/a'), Buffer.alloc(1_000_000));
  for (const folder of [join(volume, 'd'), secrets]) fs.writeFileSync(join(folder, 'token'), 'x');
  await using tree = await readTree(confinedFiles([volume]), volume);
  const reading = async () => {
    for await (const { name, content } of tree.items) {
      if (String(name) !== 'd/a') continue;
      fs.renameSync(join(volume, 'd'), join(volume, 'old'));
      fs.symlinkSync(secrets, join(volume, 'd'));
      await bytesFrom(content);
    }
  };
  await expect(reading()).rejects.toThrow('"d/token": is reached through a link that leads off');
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
