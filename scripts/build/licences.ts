import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Target } from './runtime.ts';
import { nodePackage } from './runtime.ts';
import { PROJECT } from './tools.ts';

const RUNTIME = 'node_modules/@scriptc/runtime';
const COMPILED_IN = ['vendor/quickjs-ng/LICENSE', 'vendor/ryu/LICENSE-Boost'];
/** Debian's libraries that the shim may hold. */
const IN_SHIM = ['musl', 'libdeflate-dev'];
export const SEPARATOR = `\n${'='.repeat(80)}\n`;

/** The folders of the npm packages that the program holds. `inputs` are the files that were bundled. */
export function bundledPackages(inputs: string[]): string[] {
  const bundled = inputs.flatMap(
    (input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [],
  );
  return [RUNTIME, ...new Set(bundled.toSorted())].map((folder) => resolve(PROJECT, folder));
}

/** The licences of all that the program holds. */
export function thirdPartyLicences(target: Target, packages: string[]): string {
  const sections = [nodePackage(target), ...packages].map((folder) => {
    const { name, version, license } = identify(folder);
    return [`${name} ${version} (${license})`, ...licenceTexts(folder)].join('\n\n');
  });
  for (const file of COMPILED_IN) sections.push(readFileSync(join(PROJECT, RUNTIME, file), 'utf8'));
  for (const name of IN_SHIM) {
    const file = `/usr/share/doc/${name}/copyright`;
    if (existsSync(file)) sections.push(`${name}\n\n${readFileSync(file, 'utf8')}`);
  }
  return sections.join(SEPARATOR);
}

/** A scanner can't see into a bundle. It finds npm packages by their package.json, so each gets one. */
export function writePackageRecords(output: string, packages: string[]): void {
  rmSync(output, { recursive: true, force: true });
  for (const record of [PROJECT, ...packages].map(identify)) {
    const folder = join(output, record.version, 'node_modules', record.name);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), `${JSON.stringify(record)}\n`);
  }
}

export function licenceTexts(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && /^(licen[cs]e|notice|copying)/i.test(entry.name))
    .map(({ name }) => readFileSync(join(folder, name), 'utf8'));
}

function identify(folder: string): { name: string; version: string; license: string } {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return { name, version, license };
}
