import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { requirePackages } from '../../../scripts/build/tools.ts';
import { needsRoot, run, scratchFolder } from '../../support/process.ts';

const ARCHIVE = process.env.ARGOEXEC_ARM64_ARCHIVE;
// The handler is registered in a user namespace of the test's own, and not for the machine.
const UNDER_QEMU = `mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
  cat /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register &&
  mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" && exec chroot "$0" "$@"`;

test('the arm64 image runs a step, and its tools start, under qemu-user', async (t) => {
  t.skip(!ARCHIVE, 'set ARGOEXEC_ARM64_ARCHIVE to what `npm run image -- --arch arm64` writes');
  needsRoot(t);
  requirePackages(['qemu-user-static']);
  const [archive, root] = [scratchFolder(t), scratchFolder(t)];
  execFileSync('tar', ['-xf', ARCHIVE, '-C', archive]);
  const [{ Config, Layers }] = JSON.parse(readFileSync(`${archive}/manifest.json`, 'utf8'));
  for (const layer of Layers) execFileSync('tar', ['-xf', `${archive}/${layer}`, '-C', root]);
  for (const folder of ['dev', 'proc']) mkdirSync(`${root}/${folder}`, { recursive: true });
  const inImage = (...argv) =>
    run(t, [
      'unshare',
      '--user',
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      UNDER_QEMU,
      root,
      ...argv,
    ]);

  expect(JSON.parse(readFileSync(`${archive}/${Config}`, 'utf8')).architecture).toBe('arm64');
  expect((await inImage('argoexec', 'version')).stdout).toContain('Platform: linux/arm64');
  writeFileSync(
    `${root}/step.json`,
    JSON.stringify({ container: { command: ['gojq', '-n', '6 * 7'] } }),
  );
  const step = await inImage('argoexec', 'run', '/step.json');
  expect(step, step.stderr).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('"result": "42"'),
  });
  for (const tool of [
    ['git', 'version'],
    ['ssh', '-V'],
    ['kubectl', 'version', '--client'],
  ]) {
    expect(await inImage(...tool)).toMatchObject({ code: 0 });
  }
}, 600_000);
