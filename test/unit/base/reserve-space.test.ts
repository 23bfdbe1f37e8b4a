import { closeSync, fstatSync, openSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { buildCodecs } from '../../../scripts/build/codecs.ts';
import { OWN_ARCH } from '../../../scripts/build/tools.ts';
import { installedCodecs, loadCodecs } from '../../../src/base/codecs.ts';
import { reserveSpace } from '../../../src/base/reserve-space.ts';
import { scratchFolder } from '../../support/process.ts';

vi.mock('../../../src/base/codecs.ts', { spy: true });

test("space is set aside without a change of the file's size, but not most of the disk", (t) => {
  const folder = scratchFolder(t);
  const { type, bavail, bsize } = statfsSync(folder);
  t.skip(type !== 0xef53, 'needs a temporary folder on ext4');
  installedCodecs.mockReturnValue(loadCodecs(buildCodecs(OWN_ARCH)));
  const fd = openSync(join(folder, 'file'), 'w');
  t.onTestFinished(() => closeSync(fd));
  reserveSpace(fd, Math.floor((bavail * bsize) / 3));
  expect(fstatSync(fd).blocks).toBe(0);
  reserveSpace(fd, 2 ** 24);
  expect(fstatSync(fd).size).toBe(0);
  expect(fstatSync(fd).blocks * 512).toBeGreaterThanOrEqual(2 ** 24);
});
