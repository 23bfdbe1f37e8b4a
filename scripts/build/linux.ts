import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bundle } from './bundle.ts';
import { buildExecutable } from './executable.ts';
import { bundledPackages, thirdPartyLicences } from './licences.ts';
import { buildShim } from './shim.ts';
import type { Arch } from './tools.ts';
import { DIST, OWN_ARCH, PROJECT } from './tools.ts';

export interface LinuxBuild {
  arch: Arch;
  program: string;
  shim: string;
  licences: string;
  /** The folders of the npm packages in the program. */
  packages: string[];
}

export async function buildLinux(arch = OWN_ARCH): Promise<LinuxBuild> {
  const target = { os: 'linux', arch: arch === 'amd64' ? 'x64' : arch } as const;
  const program = join(DIST, `linux-${target.arch}`, 'argoexec');
  const licences = join(dirname(program), 'THIRD-PARTY-LICENSES');
  const shim = buildShim(arch);
  const code = await bundle(`linux/${arch}`);
  const koffi = `node_modules/koffi/build/koffi/linux_${target.arch}/koffi.node`;
  await buildExecutable(target, code, { shim, 'koffi.node': join(PROJECT, koffi) }, program);
  const packages = bundledPackages([...code.inputs, koffi]);
  writeFileSync(licences, thirdPartyLicences(target, packages));
  return { arch, program, shim, licences, packages };
}
