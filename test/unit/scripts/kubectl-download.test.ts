import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fetchRelease, KUBECTL_COPYRIGHT } from '../../../scripts/build/kubectl.ts';
import { scratchFolder } from '../../support/process.ts';

test('takes kubectl from a mirror only if it matches its checksum', (t) => {
  const mirror = scratchFolder(t);
  const [version] = /\d+\.\d+\.\d+/.exec(KUBECTL_COPYRIGHT);
  const folder = join(mirror, `v${version}/bin/linux/arm64`);
  const fetch = () => fetchRelease(`file://${mirror}`, 'arm64', join(mirror, 'fetched'));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'kubectl'), 'program');
  writeFileSync(
    join(folder, 'kubectl.sha256'),
    createHash('sha256').update('program').digest('hex'),
  );
  fetch();
  expect(readFileSync(join(mirror, 'fetched'), 'utf8')).toBe('program');
  writeFileSync(join(folder, 'kubectl'), 'damaged');
  expect(fetch).toThrow("doesn't match its published checksum");
});
