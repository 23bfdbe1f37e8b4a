// Windows processes, through runtime.mjs.
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { join, win32 } from 'node:path';
import { createInterface } from 'node:readline';
import { inject } from 'vitest';
import { eventually } from '../../support/process.ts';

export const windows = inject('windows') ?? { obstacle: 'needs test/windows/support/setup.ts' };

export function needsWindows(t) {
  t.skip(windows.obstacle !== undefined, windows.obstacle);
}

/** The image's tools take too long to build for every run. */
export function needsTool(t, name) {
  needsWindows(t);
  const isMissing = !existsSync(join(windows.folder, 'app', name));
  t.skip(isMissing, `needs ${name}, which \`npm run build:windows -- --tools\` adds`);
}

export function onWindows(...parts) {
  return win32.join(windows.base ?? '', ...parts);
}

const SYSTEM = windows.isNative ? `${process.env.SystemRoot}\\System32` : 'C:\\windows\\system32';
export const PATH = [
  onWindows('app'),
  onWindows('tools'),
  SYSTEM,
  `${SYSTEM}\\WindowsPowerShell\\v1.0`,
  onWindows('app/git/cmd'),
  onWindows('app/git/usr/bin'),
].join(';');

/** Like `start` of the Linux tests. If `stalled`, nobody reads its stdout until `read` is called. */
export function startOnWindows(t, argv, { env, ...options } = {}) {
  const seen = { stdout: '', stderr: '' };
  const { send, socket } = open(({ stdout = '', stderr = '', ...news }) => {
    Object.assign(seen, news, { stdout: seen.stdout + stdout, stderr: seen.stderr + stderr });
  });
  t.onTestFinished(() => void socket.destroy());
  send({ argv, env: { PATH, ...env }, ...options });
  const until = (what, check) =>
    eventually(what, check, { limitMs: 120_000 }).catch((error) => {
      throw new Error(`${error.message} of ${argv.join(' ')}: ${seen.stderr}`);
    });
  const got = async (name) => (await until(name, () => name in seen)) && seen[name];
  const printed = (pattern) => until(pattern, () => (seen.stdout + seen.stderr).match(pattern));
  return {
    pid: () => got('pid'),
    isRunning: () => !('exited' in seen),
    exited: () => got('exited'),
    ended: async () => ({ code: await got('ended'), stdout: seen.stdout, stderr: seen.stderr }),
    printed,
    /** The PID of a probe that this process started, once that is ready. */
    ready: async () => Number((await printed(/ready (\d+)\s/))[1]),
    /** As abruptly as Windows can. */
    terminate: () => send({}),
    read: () => send({ read: true }),
  };
}

export function isAlive(pid) {
  return new Promise((resolve) => {
    const { send, socket } = open((news) => {
      socket.destroy();
      resolve(news.isAlive);
    });
    send({ probe: pid });
  });
}

export function untilGone(pid) {
  return eventually(`the end of process ${pid}`, async () => !(await isAlive(pid)), {
    everyMs: 100,
  });
}

function open(listener) {
  const socket = connect(windows.port, '127.0.0.1');
  createInterface({ input: socket }).on('line', (line) => listener(JSON.parse(line)));
  return {
    socket,
    send: (order) => socket.write(`${JSON.stringify({ ...order, secret: windows.secret })}\n`),
  };
}
