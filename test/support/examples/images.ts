import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { requirePackages } from '../../../scripts/build/tools.ts';
import { labFile } from '../cluster/api.ts';

/** BusyBox with Bash, Python and the script of Argo's test image. */
export const STAND_IN = 'localhost/examples:lab';

export function standInFor(image) {
  return /^(busybox|alpine|debian|ubuntu|python|argoproj\/argosay)(:|$)/.test(image)
    ? STAND_IN
    : undefined;
}

export function importStandIn(examples) {
  requirePackages(['python3']);
  const root = mkdtempSync(join(tmpdir(), 'argoexec-examples-'));
  const python = realpathSync('/usr/bin/python3');
  const library = `/usr/lib/${basename(python)}`;
  cpSync(labFile('rootfs/busybox'), root, { recursive: true, verbatimSymlinks: true });
  for (const program of [python, '/bin/bash']) {
    const libraries = execFileSync('ldd', [program]).toString().match(/\/\S+/g);
    for (const file of [program, ...libraries]) cpSync(realpathSync(file), join(root, file));
  }
  cpSync(library, join(root, library), {
    recursive: true,
    filter: (file) => !/sitecustomize|\/config-|\/test$/.test(file),
  });
  for (const name of ['python', 'python3']) symlinkSync(python, join(root, 'bin', name));
  // The examples flip coins, and both executors must see the same ones.
  writeFileSync(join(root, library, 'sitecustomize.py'), 'import random\nrandom.seed(1)\n');
  const argosay = join(examples, '../test/e2e/images/argosay/v2/argosay');
  if (existsSync(argosay)) cpSync(argosay, join(root, 'argosay'));
  for (const folder of ['usr/bin', 'mnt']) mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, 'etc/os-release'), 'NAME=stand-in\n');
  symlinkSync('/bin/env', join(root, 'usr/bin/env'));
  execFileSync('chmod', ['1777', join(root, 'tmp')]);
  execFileSync('chmod', ['755', root]);
  execFileSync('scripts/cluster', ['import', process.env.ARGOEXEC_LAB, STAND_IN, root]);
  rmSync(root, { recursive: true });
}
