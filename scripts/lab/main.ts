// Usage: npm run lab -- NAME [FILE...]. Runs tests somewhere less friendly than the plain lab, and takes
// the options of `npm test`. See docs/contributing.md.
import { existsSync, globSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { buildLinux } from '../build/linux.ts';
import { isInstalled, PROJECT, requirePackages, run, runScript } from '../build/tools.ts';
import { GVISOR_PROGRAMS, installLab, obstacleToLab, runShown } from '../lab.ts';
import { obstacleToVirtualMachine, runInVirtualMachine } from './virtual-machine.ts';

interface Environment {
  /** Why it can't run here. Undefined if it can. */
  obstacle: () => string | undefined;
  /** What runs if no file is named. */
  files: string[];
  /** Takes files and options, and gives an exit code. */
  run: (files: string[]) => number | Promise<number>;
}

const NO_BUILD = '--no-build';

const ENVIRONMENTS: Record<string, Environment> = {
  gvisor: labVariant('gvisor', obstacleToGvisor),
  restricted: labVariant('restricted'),
  'arbitrary-uid': labVariant('arbitrary-uid'),
  ipv6: labVariant('ipv6', () =>
    existsSync('/proc/net/if_inet6') ? undefined : 'this kernel has no IPv6',
  ),
  fuse: {
    obstacle: () =>
      obstacleToLab() ?? (existsSync('/dev/fuse') ? undefined : 'this kernel has no FUSE'),
    files: ['test/cluster/fuse.test.ts'],
    run(files) {
      requirePackages(['bindfs']);
      return runTests(files, { ARGOEXEC_LAB_VARIANT: 'fuse' });
    },
  },
  controllers: {
    obstacle: () =>
      obstacleToLab() ??
      (controllers().length > 0 ? undefined : "set ARGO_CONTROLLER_BINS to Argo's controllers"),
    files: testsThatUseAController(),
    run: (files) =>
      Math.max(
        ...controllers().map((program, index) =>
          runUnder(program, index === 0 ? files : [...files, NO_BUILD]),
        ),
      ),
  },
  'cgroup-v2': inVirtualMachine(['test/process/cgroup-v2', 'test/process/wait/endings.test.ts']),
  nfs: inVirtualMachine(['test/process/nfs']),
};

await runScript(async () => {
  const [name = '', ...words] = process.argv.slice(2);
  const environment = Object.hasOwn(ENVIRONMENTS, name) ? ENVIRONMENTS[name] : undefined;
  if (!environment) throw new Error(`name one of: ${Object.keys(ENVIRONMENTS).join(', ')}`);
  const obstacle = environment.obstacle();
  if (obstacle) return console.log(`Skipped ${name}: ${obstacle}`);
  const namesFiles = words.some((word) => word.startsWith('test/'));
  process.exitCode = await environment.run([...(namesFiles ? [] : environment.files), ...words]);
});

function runTests(files: string[], env: NodeJS.ProcessEnv = {}): number {
  return runShown(['node', 'scripts/test.ts', ...files], { ...process.env, ...env });
}

function labVariant(name: string, obstacle?: Environment['obstacle']): Environment {
  return {
    obstacle: () => obstacleToLab() ?? obstacle?.(),
    files: ['test/cluster'],
    run: (files) => runTests(files, { ARGOEXEC_LAB_VARIANT: name }),
  };
}

function obstacleToGvisor(): string | undefined {
  const folder = process.env.GVISOR_DIR;
  if (folder && GVISOR_PROGRAMS.every((name) => existsSync(join(folder, name)))) return undefined;
  return `set GVISOR_DIR to a folder with ${GVISOR_PROGRAMS.join(' and ')}`;
}

function controllers(): string[] {
  return (process.env.ARGO_CONTROLLER_BINS ?? '').split(delimiter).filter(Boolean);
}

function testsThatUseAController(): string[] {
  return globSync('test/cluster/*.test.ts', { cwd: PROJECT }).filter((file) =>
    readFileSync(join(PROJECT, file), 'utf8').includes('sharedController('),
  );
}

function runUnder(program: string, files: string[]): number {
  const version = run(program, ['version', '--short']).trim();
  console.log(`Under ${version}`);
  // The tests of the second variable are about habits that v3.6 dropped.
  const old = /v3\.[45]\./.test(version) ? program : undefined;
  return runTests(files, { ARGO_CONTROLLER_BIN: program, ARGO_V3_CONTROLLER_BIN: old });
}

function inVirtualMachine(files: string[]): Environment {
  return {
    obstacle: obstacleToVirtualMachine,
    files,
    async run(chosen) {
      if (!chosen.includes(NO_BUILD)) await buildLinux();
      // For its MinIO, which the guest has no network to fetch.
      if (isInstalled('micromamba')) installLab();
      return runInVirtualMachine([
        'vitest',
        'run',
        '--reporter=verbose',
        '--maxWorkers=1',
        '--testTimeout=1200000',
        ...chosen.filter((word) => word !== NO_BUILD),
      ]);
    },
  };
}
