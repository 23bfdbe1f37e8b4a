// Starts the Windows side of these tests: this machine, or Wine in a PID namespace of its own.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, win32 } from 'node:path';
import {
  obstacleToWine,
  POWERSHELL,
  WINDOWS_TOOLS,
  WINE_ROOT,
} from '../../../scripts/build/windows-tests.ts';
import { WINDOWS_PROGRAM } from '../../../scripts/build/windows.ts';
import { eventually } from '../../support/process.ts';

// Node under Wine can't write to a Unix pipe, so its output goes to a file.
const ENTER_WINE = `
  root=$1 work=$2 && shift 2 && exec >"$work/wine.log" 2>&1 &&
  mount --rbind /dev "$root/dev" && mount -t proc proc "$root/proc" &&
  mount -t tmpfs tmpfs "$root/tmp" && mount -t tmpfs tmpfs "$root/run" &&
  mount --bind "$work" "$root/mnt" &&
  exec chroot "$root" env -i PATH=/usr/bin HOME=/mnt WINEPREFIX=/mnt LANG=C.UTF-8 WINEDEBUG=-all \
    sh -c 'WINEDLLOVERRIDES=mscoree,mshtml= wine wineboot --init && wine "$@"' sh "$@"`;

export default async function setup(project) {
  const isNative = process.platform === 'win32';
  const obstacle = isNative ? undefined : obstacleToWine();
  if (obstacle) return project.provide('windows', { obstacle });

  const work = realpathSync.native(
    mkdtempSync(join(isNative ? tmpdir() : '/var/tmp', 'argoexec-windows-')),
  );
  // One folder, as the tests see it and as Windows does.
  const [folder, base] = isNative ? [work, work] : [join(work, 'drive_c'), 'C:\\'];
  cpSync(WINDOWS_TOOLS, join(folder, 'tools'), { recursive: true });
  cpSync(join(import.meta.dirname, 'runtime.mjs'), join(folder, 'tools/runtime.mjs'));
  cpSync(dirname(WINDOWS_PROGRAM), join(folder, 'app'), { recursive: true });
  if (existsSync(POWERSHELL)) cpSync(POWERSHELL, join(folder, 'powershell'), { recursive: true });

  const secret = randomUUID();
  const runtime = [
    ...['tools/node.exe', 'tools/runtime.mjs', 'port'].map((name) => win32.join(base, name)),
    secret,
  ];
  const namespaces = 'setpriv --pdeathsig KILL unshare --mount --pid --kill-child'.split(' ');
  const [program, ...args] = isNative
    ? runtime
    : [...namespaces, 'sh', '-c', ENTER_WINE, 'sh', WINE_ROOT, work, ...runtime];
  const child = spawn(program, args, { stdio: 'ignore' });
  const exited = once(child, 'exit');
  const portFile = join(folder, 'port');
  await eventually('Windows', () => existsSync(portFile) || child.exitCode !== null, {
    limitMs: 240_000,
  });
  if (!existsSync(portFile)) throw new Error(`the Windows side failed to start: see ${work}`);

  project.provide('windows', {
    isNative,
    folder,
    base,
    secret,
    port: Number(readFileSync(portFile, 'utf8')),
  });
  if (!process.env.LAB_CGROUP) project.provide('install', certificateIn(work));
  return async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(work, { recursive: true, force: true, maxRetries: 10 });
  };
}

/** For the fake API server, which stands in where there is no lab cluster. */
function certificateIn(folder) {
  const request =
    'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', `${request} -keyout key -out cert`.split(' '), {
    cwd: folder,
    stdio: 'ignore',
  });
  return { key: join(folder, 'key'), cert: join(folder, 'cert') };
}
