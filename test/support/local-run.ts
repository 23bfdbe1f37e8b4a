// `argoexec run` as a program, and its planning as a function.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';
import { planStep } from '../../src/local/plan.ts';
import { scratchFolder, start } from './process.ts';

/** A new folder with these files. Anything but text or bytes is written as JSON. */
export function folderWith(t, files) {
  const folder = scratchFolder(t);
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

/** `finished` has the exit code, the output and the task result. */
export function startRun(t, cwd, args, { env, prefix = [] } = {}) {
  const TMPDIR = scratchFolder(t);
  const running = start(t, [...prefix, inject('install').alone, 'run', ...args], {
    cwd,
    env: { TMPDIR, ...env },
    detached: true,
  });
  const finished = running.ended.then((end) => ({
    ...end,
    result: end.stdout && JSON.parse(end.stdout),
  }));
  return { ...running, TMPDIR, finished };
}

/** `files` are given with -f, apart from those under `secrets/`. */
export function plan(t, manifest, { files = {}, parameters = {}, variables = {}, ...more } = {}) {
  const others = folderWith(t, files);
  const planned = planStep({
    file: join(folderWith(t, { 'step.yaml': manifest }), 'step.yaml'),
    otherFiles: [others],
    secretsFolder: join(others, 'secrets'),
    parameters: new Map(Object.entries(parameters)),
    variables: new Map(Object.entries(variables)),
    ...more,
  });
  return { ...planned, main: planned.pod.containers.find(({ name }) => name === 'main') };
}
