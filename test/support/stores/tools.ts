import { execFile } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BUILD, isInstalled } from '../../../scripts/build/tools.ts';

const TOOLS = join(BUILD, 'stores');

/** Runs a command once, for a folder under build/. Test files that run side by side take turns. */
export async function install(name, command) {
  const folder = join(TOOLS, name);
  const mark = `${folder}.installed`;
  if (existsSync(mark)) return folder;
  mkdirSync(TOOLS, { recursive: true });
  const once = ['sh', '-c', 'test -e "$0" || { "$@" && touch "$0"; }', mark];
  await promisify(execFile)('flock', [`${folder}.lock`, ...once, ...command(folder)]);
  return folder;
}

const labMinio = join(process.env.ARGOEXEC_LAB ?? '/var/tmp/argoexec-lab', 'tools/bin/minio');

export const obstacleToMinio =
  existsSync(labMinio) || isInstalled('minio') || isInstalled('micromamba')
    ? undefined
    : 'needs minio, or micromamba to install it';

export async function minioProgram() {
  if (existsSync(labMinio)) return labMinio;
  if (isInstalled('minio')) return 'minio';
  return condaProgram('minio', 'minio-server=2025.01.20', 'minio');
}

export const obstacleToConda = isInstalled('micromamba')
  ? undefined
  : 'needs micromamba to install the server';

export const garageProgram = () => condaProgram('garage', 'garage=2.2.0', 'garage');
export const s5cmdProgram = () => condaProgram('s5cmd', 's5cmd=2.3.0', 's5cmd');
export const seaweedProgram = () => condaProgram('seaweedfs', 'seaweedfs=4.18', 'weed');

async function condaProgram(name, pinned, program) {
  const create = (prefix) => ['micromamba', 'create', '-qy', '-p', prefix, '-c', 'conda-forge'];
  const folder = await install(name, (prefix) => [...create(prefix), pinned]);
  return join(folder, 'bin', program);
}

/** Azurite has 235 MB of packages, which only these tests need. */
export async function azuriteProgram() {
  const quiet = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  const folder = await install('azurite', (prefix) => [
    'npm',
    'install',
    '--prefix',
    prefix,
    ...quiet,
    'azurite@3.37.0',
  ]);
  return join(folder, 'node_modules/azurite/dist/src/blob/main.js');
}

export const obstacleToGcs = isInstalled('python3') ? undefined : 'needs python3 for the emulator';

/** The folder for PYTHONPATH. */
export function gcsEmulatorFolder() {
  return install('gcs', (target) => [
    'python3',
    '-m',
    'pip',
    'install',
    '-q',
    '--target',
    target,
    'gcp-storage-emulator==2026.7.19',
  ]);
}
