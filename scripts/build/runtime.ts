import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached } from './cache.ts';
import { PROJECT, requireProgram, run } from './tools.ts';
import { trimNode } from './trim-node.ts';

export interface Target {
  os: 'linux' | 'win';
  arch: 'x64' | 'arm64';
}

/** The folder of the pinned Node package for a target. npm installs only this machine's. */
export function nodePackage({ os, arch }: Target): string {
  const name = `node-${os}-${arch}`;
  const installed = join(PROJECT, 'node_modules', name);
  if (existsSync(installed)) return installed;

  const lock = JSON.parse(readFileSync(join(PROJECT, 'package-lock.json'), 'utf8'));
  const { version, integrity } = lock.packages[`node_modules/${name}`];
  const unpacked = cached(`${name}-${version}`, [], (folder) => {
    run('npm', ['pack', '--silent', `${name}@${version}`], { cwd: folder });
    const archive = join(folder, `${name}-${version}.tgz`);
    const hash = createHash('sha512').update(readFileSync(archive)).digest('base64');
    if (`sha512-${hash}` !== integrity) {
      throw new Error(`${name}@${version} doesn't match the lock file`);
    }
    run('tar', ['-xzf', archive], { cwd: folder });
    rmSync(archive);
  });
  return join(unpacked, 'package');
}

/** The path of Node for Linux, without its symbol table and the data that is never used. */
export function trimmedNode(target: Target): string {
  const recipe = [import.meta.filename, join(import.meta.dirname, 'trim-node.ts')];
  const trimmed = cached(`trimmed-node-${process.version}-${target.arch}`, recipe, (folder) => {
    const output = join(folder, 'node');
    const [objcopy, debianPackage] =
      target.arch === process.arch
        ? ['objcopy', 'binutils']
        : ['aarch64-linux-gnu-objcopy', 'binutils-aarch64-linux-gnu'];
    requireProgram(objcopy, debianPackage);
    const note = `${output}.note`;
    writeFileSync(note, packageNote(process.versions.node));
    const options = [
      '--strip-all',
      '--remove-section=.gnu.build.attributes',
      `--add-section=.note.package=${note}`,
    ];
    run(objcopy, [...options, join(nodePackage(target), 'bin/node'), output]);
    rmSync(note);
    const node = readFileSync(output);
    trimNode(node);
    writeFileSync(output, node);
  });
  return join(trimmed, 'node');
}

/**
 * Scanners know Node by its file's name, which ours lacks. They also read this note, whose format
 * is that of https://systemd.io/ELF_PACKAGE_METADATA/.
 */
function packageNote(version: string): Buffer {
  const json = JSON.stringify({
    type: 'generic',
    name: 'node',
    version,
    license: 'MIT',
    cpe: `cpe:2.3:a:nodejs:node.js:${version}:*:*:*:*:*:*:*`,
  });
  const note = Buffer.alloc(16 + Math.ceil((json.length + 1) / 4) * 4);
  note.writeUInt32LE(4, 0);
  note.writeUInt32LE(json.length + 1, 4);
  note.writeUInt32LE(0xcafe1a7e, 8);
  note.write(`FDO\0${json}`, 12);
  return note;
}
