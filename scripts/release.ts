// Usage: npm run release [-- --offline]. Fills dist/release with binaries, Linux images and checksums.
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { VERSION } from '../src/base/version.ts';
import { writeChecksums } from './build/checksums.ts';
import { buildImage } from './build/image.ts';
import { buildLinux } from './build/linux.ts';
import { DIST, PROJECT, runScript } from './build/tools.ts';
import { addWindowsTools } from './build/windows-tools.ts';
import { buildWindows, WINDOWS_LICENCES, WINDOWS_PROGRAM } from './build/windows.ts';

const RELEASE = join(DIST, 'release');

await runScript(async () => {
  const { values } = parseArgs({ options: { offline: { type: 'boolean', default: false } } });
  rmSync(RELEASE, { recursive: true, force: true });
  mkdirSync(RELEASE, { recursive: true });
  for (const arch of ['amd64', 'arm64'] as const) {
    const build = await buildLinux(arch);
    copyFileSync(build.program, join(RELEASE, `argoexec-linux-${arch}`));
    copyFileSync(build.licences, join(RELEASE, 'THIRD-PARTY-LICENSES'));
    for (const isNonRoot of [false, true]) {
      const variant = `${arch}${isNonRoot ? '-nonroot' : ''}`;
      const tag = `localhost/argoexec:v${VERSION}-${variant}`;
      const output = join(RELEASE, `image-linux-${variant}.tar`);
      buildImage(build, { tag, output, isNonRoot, isOffline: values.offline });
    }
  }
  await buildWindows();
  if (!values.offline) addWindowsTools();
  copyFileSync(WINDOWS_PROGRAM, join(RELEASE, 'argoexec-windows-amd64.exe'));
  copyFileSync(WINDOWS_LICENCES, join(RELEASE, 'THIRD-PARTY-LICENSES-windows'));
  copyFileSync(join(PROJECT, 'LICENSE'), join(RELEASE, 'LICENSE'));
  writeChecksums(RELEASE);
  console.error('Built dist/release');
});
