// In a Windows container, a mount point is a link whose target has no real path.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { isOnVolume } from '../../../src/handover/on-volume.ts';
import { pathForOthers } from '../../../src/osspecific/volumes.ts';
import { scratchFolder } from '../../support/process.ts';

vi.mock('node:fs', async (original) => {
  const fs = await original();
  const fail = (path) => {
    if (!path.includes('/data')) return fs.realpathSync(path);
    if (path.endsWith('/vanishing')) fs.rmSync(path);
    throw new Error("ENOENT: no such file or directory, lstat 'C:\\ContainerMappedDirectories'");
  };
  return { ...fs, realpathSync: Object.assign(fail, { native: fail }) };
});
vi.mock('../../../src/osspecific/beneath.ts', async (original) => ({
  ...(await original()),
  CAN_PIN: false,
}));

test.for([
  ['data', true],
  ['data/folder/file', true],
  ['data/absent', true],
  ['data/vanishing', true],
  ['data/link/file', false],
  ['own/file', false],
])('with no realpath, %s is on the volume: %s', ([path, isOn], t) => {
  const root = scratchFolder(t);
  for (const folder of ['mapped/folder', 'own']) {
    mkdirSync(`${root}/${folder}`, { recursive: true });
    writeFileSync(`${root}/${folder}/file`, '');
  }
  writeFileSync(`${root}/mapped/vanishing`, '');
  symlinkSync(`${root}/mapped`, `${root}/data`);
  symlinkSync(`${root}/own`, `${root}/mapped/link`);
  expect(isOnVolume(`${root}/${path}`, [`${root}/data`])).toBe(isOn);
});

test('git and plugins are given a folder with no realpath', () => {
  expect(pathForOthers('/data/scratch')).toBe('/data/scratch');
});
