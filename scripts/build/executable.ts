import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import type { Bundle } from './bundle.ts';
import type { Target } from './runtime.ts';
import { nodePackage, trimmedNode } from './runtime.ts';
import { BUILD } from './tools.ts';

/**
 * Otherwise Node parses all its own roots as soon as TLS is loaded. That is a tenth of a short
 * step's CPU time, and we always name the roots to trust. On Windows, OpenSSL has none to fall back on.
 */
const SYSTEM_ROOTS = '--use-openssl-ca';

/** Makes one file of Node, the bundle and `extra` assets. */
export async function buildExecutable(
  target: Target,
  bundle: Bundle,
  extra: Record<string, string>,
  output: string,
): Promise<void> {
  // pkg's command line has no way to pass these settings.
  const sea = createRequire(import.meta.url)('@yao-pkg/pkg/lib-es5/sea.js').default;
  const draft = `${output}.draft`;
  const { HOME: home = homedir(), TMPDIR: temporary = tmpdir() } = process.env;
  rmSync(draft, { force: true });
  const HOME = seedPkgCache(target);
  try {
    Object.assign(process.env, { HOME, TMPDIR: dirname(bundle.loader) });
    await sea(bundle.loader, {
      targets: [
        {
          nodeRange: `node${process.versions.node}`,
          platform: target.os,
          arch: target.arch,
          output: draft,
        },
      ],
      seaConfig: {
        // The program records this path, so it must not tell where the project is. pkg works in
        // a folder that it makes in TMPDIR.
        main: `../${basename(bundle.loader)}`,
        assets: { ...bundle.assets, ...extra },
        // NODE_OPTIONS is the user's, and SIGUSR1 must not open a debugger.
        execArgvExtension: 'none',
        execArgv: ['--disable-sigusr1', ...(target.os === 'linux' ? [SYSTEM_ROOTS] : [])],
      },
    });
  } finally {
    Object.assign(process.env, { HOME: home, TMPDIR: temporary });
  }
  chmodSync(draft, 0o755);
  renameSync(draft, output);
}

/** pkg downloads a runtime unless its cache has one. This home folder has the pinned one. */
function seedPkgCache(target: Target): string {
  const home = join(BUILD, 'pkg-home');
  const name = join(
    home,
    '.pkg-cache',
    'sea',
    `node-${process.version}-${target.os}-${target.arch}`,
  );
  const isWindows = target.os === 'win';
  const archive = `${name}.${isWindows ? 'zip' : 'tar.gz'}`;
  const node = isWindows ? `${name}.exe` : join(name, 'bin', 'node');
  mkdirSync(dirname(node), { recursive: true });
  for (const mark of [archive, `${archive}.ok`, `${node}.ok`]) writeFileSync(mark, '');
  rmSync(node, { force: true });
  symlinkSync(isWindows ? join(nodePackage(target), 'bin/node.exe') : trimmedNode(target), node);
  return home;
}
