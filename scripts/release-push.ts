// Usage: npm run release:push -- REPOSITORY [--from FOLDER]. Writes an SBOM beside each image of
// dist/release, pushes the images as two manifest lists, and prints each list's name and digest.
import { mkdtempDisposableSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { VERSION } from '../src/base/version.ts';
import { writeChecksums } from './build/checksums.ts';
import { packImage } from './build/pack-image.ts';
import { DIST, isInstalled, requireProgram, run, runScript } from './build/tools.ts';

await runScript(() => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { from: { type: 'string', default: join(DIST, 'release') } },
  });
  const [repository = '', ...others] = positionals;
  if (!/^[^/]+\/[^:@]+$/.test(repository) || others.length > 0) {
    throw new Error('give one repository, with no tag, as in registry.example/argoexec');
  }
  const images = readdirSync(values.from).filter((name) => /^image-.*\.tar$/.test(name));
  if (images.length === 0) throw new Error(`${values.from} has no images: run npm run release`);
  if (!isInstalled('syft')) throw new Error('a program is missing: install syft');
  requireProgram('buildah', 'buildah');

  const folder = values.from;
  for (const image of images) {
    const sbom = `spdx-json=${image.replace(/tar$/, 'spdx.json')}`;
    const subject = ['--source-name', repository, '--source-version', `v${VERSION}`];
    const env = { ...process.env, SYFT_CHECK_FOR_APP_UPDATE: 'false' };
    run('syft', ['scan', sourceOf(image), ...subject, '--output', sbom], { cwd: folder, env });
  }
  writeChecksums(folder);
  using scratch = mkdtempDisposableSync(join(tmpdir(), 'argoexec-push-'));
  for (const suffix of ['', '-nonroot']) {
    const tag = `${repository}:v${VERSION}${suffix}`;
    const members = images
      .filter((image) => image.includes('-nonroot') === (suffix !== ''))
      .map((image) =>
        image.includes('-windows')
          ? sourceOf(image)
          : `oci:${packImage(join(folder, image), scratch.path)}`,
      );
    console.log(`${tag}@${pushList(tag, folder, members, scratch.path)}`);
  }
});

/** Gives the list's digest. */
function pushList(tag: string, folder: string, sources: string[], parent: string): string {
  const scratch = mkdtempSync(join(parent, 'list-'));
  const store = [`--root=${scratch}/root`, `--runroot=${scratch}/run`, '--storage-driver=vfs'];
  const manifest = (...args: string[]): string =>
    run('buildah', [...store, 'manifest', ...args], { cwd: folder });
  manifest('create', 'list');
  for (const source of sources) manifest('add', 'list', source);
  // Without it, a Windows node takes the first Windows image, which its kernel may refuse.
  for (const { platform } of JSON.parse(manifest('inspect', 'list')).manifests) {
    if (platform.os === 'windows' && !platform['os.version']) {
      throw new Error('a Windows image has no os.version');
    }
  }
  const digest = join(scratch, 'digest');
  manifest('push', '--all', '--format=oci', `--digestfile=${digest}`, 'list', `docker://${tag}`);
  const pushed = readFileSync(digest, 'utf8');
  // buildah 1.28 loses a push's error when it is asked for the digest.
  if (pushed === '')
    throw new Error(`failed to push ${tag}: check the registry's address, TLS and login`);
  return pushed;
}

function sourceOf(image: string): string {
  return `${image.includes('-windows') ? 'oci' : 'docker'}-archive:${image}`;
}
