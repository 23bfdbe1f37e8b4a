import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isInstalled } from '../../../scripts/build/tools.ts';
import { eventually, needsRoot, scratchFolder, start } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { volumeStep } from '../../support/volume-step.ts';

const NOBODY = 65534;
const PORT = 20490;
const as = (uid) => ['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'];

/** Mounts one export, on which root counts as nobody, at each of `paths`. */
async function mountNfs(t, paths) {
  const folder = scratchFolder(t);
  const [exported, config] = [join(folder, 'export'), join(folder, 'ganesha.conf')];
  mkdirSync(exported);
  chmodSync(exported, 0o777);
  writeFileSync(
    config,
    `NFS_CORE_PARAM { Protocols = 4; Bind_Addr = 127.0.0.1; NFS_Port = ${PORT}; Enable_RQUOTA = false; }
    NFSV4 { Graceless = true; Only_Numeric_Owners = true; RecoveryRoot = ${folder}; }
    EXPORT { Export_Id = 1; Path = ${exported}; Pseudo = /work; Access_Type = RW; SecType = sys;
      Squash = root_squash; Anonymous_Uid = ${NOBODY}; Anonymous_Gid = ${NOBODY}; FSAL { Name = VFS; } }`,
  );
  const server = start(t, [
    'ganesha.nfsd',
    '-F',
    '-f',
    config,
    '-L',
    'STDERR',
    '-p',
    `${folder}/pid`,
  ]);
  await eventually('the NFS server', () => {
    expect(server.isRunning(), server.output()).toBe(true);
    return server.output().includes('NFS SERVER INITIALIZED');
  });
  const options = `vers=4.2,addr=127.0.0.1,port=${PORT},soft`;
  for (const path of paths) {
    mkdirSync(path, { recursive: true });
    execFileSync('mount', ['-i', '-t', 'nfs4', '-o', options, '127.0.0.1:/work', path]);
    t.onTestFinished(() => void spawnSync('umount', ['-i', '--lazy', path]));
  }
}

test.for([
  ['all run as root', 0, 0],
  ['the executor is root and the command is not', 0, 1234],
  ['neither is root', 8737, 1234],
])('a step loads and saves on NFS with root squash, when %s', async ([, executor, user], t) => {
  needsRoot(t);
  const hasClient = readFileSync('/proc/filesystems', 'utf8').includes('nfs4');
  t.skip(!hasClient || !isInstalled('ganesha.nfsd'), 'needs NFS: use npm run lab -- nfs');
  const root = scratchFolder(t);
  const volume = join(root, 'volume');
  await mountNfs(t, [volume, join(root, 'mainctrfs', volume)]);
  const { script, template, check } = await volumeStep(t, volume);
  const container = { volumeMounts: [{ name: 'volume', mountPath: volume }] };
  const pod = await scratchPod(t, { container, ...template }, { root, init: false });
  // The kubelet makes emptyDirs like this.
  for (const folder of ['var/run/argo', 'argo/inputs/artifacts', 'tmp']) {
    mkdirSync(pod.path(folder), { recursive: true });
    chmodSync(pod.path(folder), 0o777);
  }

  expect(await pod.init({ prefix: as(executor) }).ended).toMatchObject({ code: 0 });
  expect(statSync(join(volume, 'raw')).uid).toBe(executor || NOBODY);
  const wait = pod.wait({ prefix: as(executor) });
  expect(await pod.sh(script, { prefix: as(user) }).ended).toMatchObject({ code: 0 });
  expect(await wait.ended).toMatchObject({ code: 0 });
  check(pod.api.stored);
});
