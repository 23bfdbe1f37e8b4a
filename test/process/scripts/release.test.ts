import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { isInstalled } from '../../../scripts/build/tools.ts';
import { VERSION } from '../../../src/base/version.ts';
import { eventually, needsProgram, run, scratchFolder, start } from '../../support/process.ts';

const RELEASE = process.env.ARGOEXEC_RELEASE_DIR;
const LARGEST_IMAGE_BYTES = 60e6;
const WINDOWS_VERSIONS = { ltsc2022: '10.0.20348.1', ltsc2025: '10.0.26100.1' };
const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

test('a release is pushed as two lists of small images, in which a scanner sees everything', async (t) => {
  const { folder, push, pull, repository } = await rehearsal(t);
  const pushed = await push();
  expect(pushed, pushed.stderr).toMatchObject({ code: 0 });

  const lists = [await pull(`manifests/v${VERSION}`), await pull(`manifests/v${VERSION}-nonroot`)];
  expect(pushed.stdout).toBe(
    `${repository}:v${VERSION}@${lists[0].digest}\n${repository}:v${VERSION}-nonroot@${lists[1].digest}\n`,
  );
  const describe = async ({ digest, platform }) => {
    const { config, layers } = await pull(`manifests/${digest}`);
    if (platform.os === 'windows') return `windows ${platform['os.version'].replace(/\.\d+$/, '')}`;
    const bytes = layers.reduce((sum, { size }) => sum + size, 0);
    console.log(`The ${platform.architecture} image is ${bytes} bytes in the registry`);
    expect(bytes).toBeLessThan(LARGEST_IMAGE_BYTES);
    return `${platform.architecture} as ${(await pull(`blobs/${config.digest}`)).config.User}`;
  };
  expect(await Promise.all(lists.map((list) => Promise.all(list.manifests.map(describe))))).toEqual(
    [
      ['amd64 as 0', 'arm64 as 0', 'windows 10.0.20348', 'windows 10.0.26100'],
      ['amd64 as 8737', 'arm64 as 8737'],
    ],
  );

  const { devDependencies } = readJson('package.json');
  const [, go] = /^go (.*)/m.exec(readFileSync('platform/linux/go/go.mod', 'utf8'));
  for (const arch of ['amd64', 'arm64']) {
    const found = readJson(join(folder, `image-linux-${arch}.spdx.json`))
      .packages.flatMap(({ externalRefs = [] }) => externalRefs)
      .map(({ referenceLocator }) => decodeURIComponent(referenceLocator));
    for (const prefix of [
      ...['git', 'openssh-client', 'libssl3', 'libgnutls30', 'libc6', 'ca-certificates'].map(
        (name) => `pkg:deb/debian/${name}@`,
      ),
      ...['commander', '@kubernetes/client-node', 'yaml'].map(
        (name) => `pkg:npm/${name}@${devDependencies[name]}`,
      ),
      `cpe:2.3:a:nodejs:node.js:${process.versions.node}:`,
      'pkg:golang/k8s.io/kubectl@v',
      'pkg:golang/github.com/itchyny/gojq@v',
    ]) {
      expect(
        found.some((locator) => locator.startsWith(prefix)),
        `${arch}: ${prefix}`,
      ).toBe(true);
    }
    expect(new Set(found.filter((locator) => locator.startsWith('pkg:golang/stdlib')))).toEqual(
      new Set([`pkg:golang/stdlib@${go}`]),
    );
  }
  expect(execFileSync('sha256sum', ['-c', 'SHA256SUMS'], { cwd: folder }).toString()).toContain(
    'image-linux-arm64.spdx.json: OK',
  );
}, 1_200_000);

/** A registry on loopback, and a copy of the release. */
async function rehearsal(t) {
  t.skip(!RELEASE, 'set ARGOEXEC_RELEASE_DIR to the folder that `npm run release` fills');
  t.skip(!isInstalled('syft'), 'needs syft');
  needsProgram(t, 'docker-registry');
  const [folder, scratch] = [scratchFolder(t), scratchFolder(t)];
  const images = readdirSync(RELEASE).filter((name) => name.endsWith('.tar'));
  for (const name of images) symlinkSync(resolve(RELEASE, name), join(folder, name));
  for (const [name, version] of Object.entries(WINDOWS_VERSIONS)) {
    const archive = `image-windows-${name}.tar`;
    if (!images.includes(archive))
      writeWindowsImage(scratchFolder(t), version, join(folder, archive));
  }

  const storage = { filesystem: { rootdirectory: scratch } };
  const settings = { version: '0.1', storage, http: { addr: '127.0.0.1:0' } };
  writeFileSync(join(scratch, 'registry.yaml'), JSON.stringify(settings));
  const registry = start(t, ['docker-registry', 'serve', join(scratch, 'registry.yaml')]);
  const [host] = await eventually('the registry', () =>
    /127\.0\.0\.1:[1-9]\d*/.exec(registry.output()),
  );
  mkdirSync(join(scratch, '.config/containers'), { recursive: true });
  writeFileSync(
    join(scratch, '.config/containers/registries.conf'),
    `[[registry]]\nlocation = "${host}"\ninsecure = true\n`,
  );
  const repository = `${host}/argoexec`;
  return {
    folder,
    repository,
    push: () =>
      run(t, [process.execPath, 'scripts/release-push.ts', repository, '--from', folder], {
        env: { HOME: scratch },
      }),
    async pull(path) {
      const accept = ['index', 'manifest'].map(
        (kind) => `application/vnd.oci.image.${kind}.v1+json`,
      );
      const response = await fetch(`http://${host}/v2/argoexec/${path}`, {
        headers: { accept: accept.join(', ') },
      });
      return { ...(await response.json()), digest: response.headers.get('docker-content-digest') };
    },
  };
}

/** An image with only a Windows image's platform, for where Microsoft's base is out of reach. */
function writeWindowsImage(layout, version, archive) {
  mkdirSync(join(layout, 'blobs/sha256'), { recursive: true });
  const blob = (kind, content) => {
    const hash = createHash('sha256').update(content).digest('hex');
    writeFileSync(join(layout, 'blobs/sha256', hash), content);
    const mediaType = `application/vnd.oci.image.${kind}`;
    return { mediaType, digest: `sha256:${hash}`, size: content.length };
  };
  const layer = blob('layer.v1.tar', Buffer.alloc(1024));
  const rootfs = { type: 'layers', diff_ids: [layer.digest] };
  const platform = { os: 'windows', architecture: 'amd64', 'os.version': version };
  const config = blob('config.v1+json', JSON.stringify({ ...platform, rootfs }));
  const image = JSON.stringify({ schemaVersion: 2, config, layers: [layer] });
  const index = { schemaVersion: 2, manifests: [blob('manifest.v1+json', image)] };
  writeFileSync(join(layout, 'index.json'), JSON.stringify(index));
  writeFileSync(join(layout, 'oci-layout'), '{"imageLayoutVersion":"1.0.0"}');
  execFileSync('tar', ['-cf', archive, 'oci-layout', 'index.json', 'blobs'], { cwd: layout });
}
