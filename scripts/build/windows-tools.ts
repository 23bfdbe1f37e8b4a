import { createHash } from 'node:crypto';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cached } from './cache.ts';
import { buildGoTool } from './go-tools.ts';
import { requireProgram, run } from './tools.ts';
import { checkImports } from './windows-imports.ts';
import { WINDOWS_PROGRAM } from './windows.ts';

/** Git for Windows' own edition for programs to embed. */
const MINGIT = {
  url: 'https://github.com/git-for-windows/git/releases/download/v2.53.0.windows.1/MinGit-2.53.0-64-bit.zip',
  sha256: '82b562c918ec87b2ef5316ed79bb199e3a25719bb871a0f10294acf21ebd08cd',
};
/** In place of one for a person's desk, with a credential helper and converted line endings. */
const GIT_CONFIG = '[core]\n\tsymlinks = true\n\tlongpaths = true\n';

/** Puts what `resource` templates and `git` inputs need beside the program, for the image. */
export function addWindowsTools(): void {
  const folder = dirname(WINDOWS_PROGRAM);
  for (const tool of ['kubectl', 'gojq'] as const) {
    const built = join(buildGoTool(tool, 'amd64', 'windows'), 'usr');
    cpSync(join(built, `bin/${tool}.exe`), join(folder, `${tool}.exe`));
    cpSync(join(built, `share/doc/${tool}/copyright`), join(folder, `${tool}-LICENSES`));
    checkImports(join(folder, `${tool}.exe`));
  }
  const git = cached('mingit', [import.meta.filename], unpackGit);
  cpSync(git, join(folder, 'git'), { recursive: true });
}

function unpackGit(into: string): void {
  const { url, sha256 } = MINGIT;
  for (const program of ['curl', 'unzip']) requireProgram(program, program);
  const zip = join(into, 'git.zip');
  run('curl', ['-fsSL', '-o', zip, url]);
  if (createHash('sha256').update(readFileSync(zip)).digest('hex') !== sha256) {
    throw new Error(`${url} doesn't have the pinned checksum`);
  }
  run('unzip', ['-q', zip, '-d', into]);
  rmSync(zip);
  writeFileSync(join(into, 'etc/gitconfig'), GIT_CONFIG);
}
