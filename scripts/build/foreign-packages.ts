import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { createHash } from 'node:crypto';
import { BUILD, run } from './tools.ts';

/**
 * Unpacks Debian packages for another processor, with all that they depend on, and gives the
 * folder. It uses this machine's package sources, and changes nothing of the machine.
 */
export function unpackForeignPackages(arch: string, packages: string[]): string {
  const cache = join(BUILD, 'debian', arch);
  const root = join(cache, createHash('sha256').update(packages.join()).digest('hex').slice(0, 12));
  if (existsSync(root)) return root;
  const [draft, archives] = [`${root}.draft`, `${root}.debs`];
  for (const folder of [
    join(cache, 'lists/partial'),
    join(archives, 'partial'),
    join(draft, 'var/lib/dpkg/info'),
  ]) {
    mkdirSync(folder, { recursive: true });
  }
  writeFileSync(join(cache, 'status'), '');
  const options = Object.entries({
    'APT::Architecture': arch,
    'APT::Architectures': arch,
    'APT::Sandbox::User': process.env.USER ?? 'root',
    'Debug::NoLocking': 'true',
    'Dir::Cache': cache,
    'Dir::Cache::archives': archives,
    'Dir::State::lists': join(cache, 'lists'),
    'Dir::State::status': join(cache, 'status'),
  }).flatMap(([name, value]) => ['-o', `${name}=${value}`]);
  run('apt-get', [...options, 'update', '-q']);
  run('apt-get', [
    ...options,
    'install',
    '-qy',
    '--download-only',
    '--no-install-recommends',
    ...packages,
  ]);

  for (const name of readdirSync(archives).filter((file) => file.endsWith('.deb'))) {
    // As dpkg would, so that a file's package can be found.
    const fields = run('dpkg-deb', ['--field', join(archives, name)]);
    appendFileSync(join(draft, 'var/lib/dpkg/status'), `${fields}Status: install ok installed\n\n`);
    const files = run('dpkg-deb', ['--vextract', join(archives, name), draft]).replace(
      /^\.|\/$/gm,
      '',
    );
    writeFileSync(join(draft, 'var/lib/dpkg/info', `${name.split('_')[0]}.list`), files);
  }
  rmSync(archives, { recursive: true });
  renameSync(draft, root);
  return root;
}
