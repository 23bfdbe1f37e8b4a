import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isInstalled, isRoot, requireProgram } from '../../scripts/build/tools.ts';

/** Runs what follows as PID 1 of a namespace of its own. */
export const CONTAINER = ['unshare', '--pid', '--fork', '--mount-proc', '--kill-child'];

/** Polls until `check` gives something truthy, and returns that. */
export async function eventually(what, check, { limitMs = 60_000, everyMs = 20 } = {}) {
  const endAt = performance.now() + limitMs;
  for (;;) {
    const value = await check();
    if (value) return value;
    if (performance.now() > endAt) throw new Error(`timed out waiting for ${what}`);
    await sleep(everyMs);
  }
}

/** A folder that any UID can use. `t` is the test's context, here and in all of test/support. */
export function scratchFolder(t) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'argoexec-test-')));
  chmodSync(folder, 0o777);
  t.onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Starts a program with no environment but PATH and `env`. It ends with the test. */
export function start(t, [program, ...args], { env, input, ...options } = {}) {
  const child = spawn(program, args, {
    stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
    env: { PATH: process.env.PATH, ...env },
    ...options,
  });
  child.stdin?.on('error', () => {}).end(input);
  const chunks = { stdout: [], stderr: [] };
  for (const name of ['stdout', 'stderr'])
    child[name]?.on('data', (chunk) => chunks[name].push(chunk));
  const text = (name) => Buffer.concat(chunks[name]).toString();
  const codeOf = (code, signal) => code ?? 128 + constants.signals[signal];

  const exited = new Promise((resolve) => child.on('exit', (...end) => resolve(codeOf(...end))));
  const ended = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (...end) =>
      resolve({
        code: codeOf(...end),
        stdout: text('stdout'),
        stderr: text('stderr'),
        bytes: Buffer.concat(chunks.stdout),
      }),
    );
  });
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  t.onTestFinished(async () => {
    if (!isRunning() || child.pid === undefined) return;
    // An emissary takes its command with it, if it has the time.
    child.kill('SIGTERM');
    await Promise.race([exited, sleep(500)]);
    child.kill('SIGKILL');
  });
  return {
    child,
    pid: child.pid,
    /** The exit code, even while something else holds the output open. */
    exited,
    /** The exit code and all output. */
    ended,
    isRunning,
    kill: (signal) => child.kill(signal),
    output: () => text('stdout') + text('stderr'),
    printed: (wanted) =>
      eventually(`"${wanted}"`, () => (text('stdout') + text('stderr')).includes(wanted)),
  };
}

export function run(t, argv, options) {
  return start(t, argv, options).ended;
}

export function needsRoot(t) {
  t.skip(!isRoot(), 'needs root');
}

/** For a program whose Debian package has the same name. Root installs it. */
export function needsProgram(t, name) {
  t.skip(!isInstalled(name) && !(isRoot() && isInstalled('apt-get')), `needs ${name}`);
  requireProgram(name, name);
}

/** Seeded numbers in [0, 1), by the generator known as mulberry32. */
export function seeded(seed) {
  let state = seed >>> 0;
  const next = () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (limit) => Math.floor(next() * limit);
  return { next, below, pick: (items) => items[below(items.length)] };
}
