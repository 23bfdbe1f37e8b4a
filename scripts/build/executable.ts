import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Bundle } from './bundle.ts';
import type { Target } from './runtime.ts';
import { nodePackage } from './runtime.ts';
import { BUILD, requireProgram, run } from './tools.ts';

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
  const home = process.env.HOME;
  rmSync(draft, { force: true });
  const pkgHome = seedPkgCache(target);
  try {
    process.env.HOME = pkgHome;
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
        assets: { ...bundle.assets, ...extra },
        // NODE_OPTIONS is the user's, and SIGUSR1 must not open a debugger.
        execArgvExtension: 'none',
        execArgv: ['--disable-sigusr1'],
      },
    });
  } finally {
    process.env.HOME = home;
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
  if (isWindows) symlinkSync(join(nodePackage(target), 'bin/node.exe'), node);
  else stripNode(target, node);
  return home;
}

/** Node's symbol table is a seventh of its size. */
function stripNode(target: Target, output: string): void {
  const [strip, debianPackage] =
    target.arch === process.arch
      ? ['strip', 'binutils']
      : ['aarch64-linux-gnu-strip', 'binutils-aarch64-linux-gnu'];
  requireProgram(strip, debianPackage);
  run(strip, ['-o', output, join(nodePackage(target), 'bin/node')]);
}
