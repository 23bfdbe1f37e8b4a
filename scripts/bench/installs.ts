// Installs the real packages that one part needs. It runs outside the lab, whose network reaches no mirror.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUILD, run } from '../build/tools.ts';

/** An environment with PyTorch, transformers and Lightning. */
export const PYTHON = process.env.BENCH_PYTHON ?? join(BUILD, 'trainers');
const [NPM, VENV] = [join(BUILD, 'bench-samples/npm'), join(BUILD, 'bench-samples/venv')];
export const TREES = {
  'An `npm ci` tree': join(NPM, 'node_modules'),
  'A Python environment': VENV,
};

const CONDA = ['python=3.12', 'pytorch-cpu=2.13.0', 'libblas=*=*openblas', 'pip'];
const LIBRARIES = ['transformers==5.27.1', 'tensorboard==2.22.0'];
const PACKAGES = [
  'typescript@5.9.3',
  'eslint@9.39.1',
  'jest@30.2.0',
  'webpack@5.102.1',
  'next@15.5.6',
];

function once(folder: string, install: () => void): void {
  if (existsSync(`${folder}.installed`)) return;
  install();
  writeFileSync(`${folder}.installed`, '');
}

if (import.meta.main && process.argv[2] === 'trainers' && !process.env.BENCH_PYTHON) {
  once(PYTHON, () => {
    run('micromamba', [
      'create',
      '--yes',
      '--prefix',
      PYTHON,
      '--channel',
      'conda-forge',
      ...CONDA,
    ]);
    run(join(PYTHON, 'bin/pip'), [
      'install',
      ...LIBRARIES,
      'accelerate==1.16.0',
      'lightning==2.6.6',
    ]);
  });
}
if (import.meta.main && process.argv[2] === 'caches') {
  once(NPM, () => {
    mkdirSync(NPM, { recursive: true });
    writeFileSync(join(NPM, 'package.json'), '{}');
    run('npm', ['install', '--package-lock-only', ...PACKAGES], { cwd: NPM });
    run('npm', ['ci', '--ignore-scripts'], { cwd: NPM });
  });
  once(VENV, () => {
    run('python3', ['-m', 'venv', '--copies', VENV]);
    run(join(VENV, 'bin/pip'), ['install', ...LIBRARIES]);
  });
}
