// `run --container` on real podman, with a store of its own and no network to pull from.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { requirePackages } from '../../../scripts/build/tools.ts';
import { folderWith, startRun } from '../../support/local-run.ts';
import { CONTAINER, eventually, needsProgram, needsRoot, run } from '../../support/process.ts';
import { parameterOutputs, valuesOf } from '../../support/task-result.ts';

const IMAGE = 'localhost/step:test';
/**
 * The default limits are above what a machine without CAP_SYS_RESOURCE may grant. The default
 * runtime, crun, refuses a machine that mounts both versions of cgroups.
 */
const CONFIG = `[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
runtime = "runc"
`;
let home;
let env;

afterAll(() => {
  if (!home) return;
  // A test that fails kills `run` before that can remove its containers.
  execFileSync('podman', ['rm', '-af', '-t0'], { env: { ...process.env, ...env }, stdio: 'pipe' });
  fs.rmSync(home, { recursive: true, force: true });
});

function needsPodman(t) {
  needsRoot(t);
  needsProgram(t, 'podman');
  if (home) return;
  requirePackages(['busybox-static', 'runc']);
  home = fs.mkdtempSync(join(tmpdir(), 'podman-'));
  env = {
    CONTAINERS_CONF: join(home, 'containers.conf'),
    CONTAINERS_STORAGE_CONF: join(home, 'storage.conf'),
  };
  fs.writeFileSync(
    env.CONTAINERS_STORAGE_CONF,
    `[storage]\ndriver = "vfs"\ngraphroot = "${home}/graph"\nrunroot = "${home}/run"\n`,
  );
  fs.writeFileSync(env.CONTAINERS_CONF, `${CONFIG}tmp_dir = "${home}/tmp"`);
  const root = join(home, 'image');
  for (const name of ['bin', 'tmp']) fs.mkdirSync(join(root, name), { recursive: true });
  fs.chmodSync(join(root, 'tmp'), 0o1777);
  fs.copyFileSync('/bin/busybox', join(root, 'bin/busybox'));
  for (const name of ['sh', 'echo']) fs.symlinkSync('busybox', join(root, 'bin', name));
  const changes = ['ENTRYPOINT=["echo"]', 'CMD=["from-the-image"]'].map((each) => `-c=${each}`);
  execFileSync('tar', ['-cf', '../image.tar', '.'], { cwd: root });
  const options = { cwd: home, env: { ...process.env, ...env }, stdio: 'pipe' };
  execFileSync('podman', ['import', '-q', ...changes, 'image.tar', IMAGE], options);
}

function startIn(t, template, { files, args = [] } = {}) {
  needsPodman(t);
  return startAt(t, folderWith(t, { 'step.yaml': template, ...files }), args);
}

function startAt(t, cwd, args = []) {
  const options = { env, prefix: ['unshare', '--net'] };
  return { cwd, ...startRun(t, cwd, ['step.yaml', '--container', ...args], options) };
}

const shell = (script, more) => ({ image: IMAGE, command: ['sh', '-ec', script], ...more });
const mounts = (paths) => ({
  volumeMounts: Object.entries(paths).map(([name, mountPath]) => ({ name, mountPath })),
});

describe.concurrent('run --container', () => {
  test('runs a script in its image, as its user, with fresh paths, and leaves only its outputs', async (t) => {
    const path = `/tmp/${crypto.randomUUID()}`;
    const source = `set -e
      test ! -e /usr; test ! -e ${path}
      cat /proc/1/comm; id -u; id -G; echo "$LINES_OF_TEXT"
      if touch /etc/x; then exit 1; fi
      mkdir ${path}; cat /in/a /work/b > ${path}/joined; echo kept > /work/p`;
    const running = startIn(
      t,
      {
        inputs: {
          artifacts: [
            { name: 'a', path: '/in/a' },
            { name: 'b', path: '/work/b', raw: { data: 'two' } },
          ],
        },
        script: {
          image: IMAGE,
          command: ['sh'],
          source,
          env: [{ name: 'LINES_OF_TEXT', value: 'a\nb' }],
          ...mounts({ work: '/work' }),
        },
        securityContext: { runAsUser: 1234, runAsGroup: 50, fsGroup: 60, runAsNonRoot: true },
        volumes: [{ name: 'work', emptyDir: {} }],
        outputs: {
          ...parameterOutputs({ p: '/work/p' }),
          artifacts: [{ name: 'out', path, archive: { none: {} } }],
        },
      },
      { files: { given: 'one ' }, args: ['--artifact', 'a=given'] },
    );
    const { code, result, stderr } = await running.finished;
    expect([code, result.outputs?.result], stderr).toEqual([0, 'argoexec\n1234\n50 60\na\nb']);
    expect(valuesOf(result)).toEqual({ p: 'kept' });
    const saved = join(running.cwd, 'artifacts', basename(path), 'joined');
    expect(fs.readFileSync(saved, 'utf8')).toBe('one two');
    expect([fs.existsSync(path), fs.readdirSync(running.TMPDIR)]).toEqual([false, []]);
  });

  test("takes the image's command, and finds no output that only this machine has", async (t) => {
    const template = {
      container: { image: IMAGE },
      outputs: parameterOutputs({ p: '/etc/os-release' }),
    };
    const { code, result, stderr } = await startIn(t, template).finished;
    expect([code, result.outputs.result]).toEqual([64, 'from-the-image']);
    expect(stderr).toContain('output parameter "p"');
  });

  test('gives main its init container, its sidecar on localhost, its Secret and a folder', async (t) => {
    const shared = mounts({ www: '/www' });
    const template = {
      initContainers: [shell('echo served > /www/page', { name: 'first', ...shared })],
      sidecars: [shell('exec httpd -f -p 127.0.0.1:8000 -h /www', { name: 'web', ...shared })],
      container: shell(
        'until wget -qO- http://127.0.0.1:8000/page; do sleep 0.2; done; cat /key/token; echo x > /mine/new',
        mounts({ key: '/key', mine: '/mine' }),
      ),
      volumes: [
        { name: 'www', emptyDir: {} },
        { name: 'key', secret: { secretName: 'api' } },
        { name: 'mine', persistentVolumeClaim: { claimName: 'data' } },
      ],
    };
    const running = startIn(t, template, {
      files: { 'secrets/api/token': 's3cret', 'data/old': '' },
      args: ['--secrets-dir=secrets', '--volume=mine=data'],
    });
    const { code, result, stderr } = await running.finished;
    expect([code, result.outputs?.result], stderr).toEqual([0, 'served\ns3cret']);
    expect(fs.readdirSync(join(running.cwd, 'data'))).toEqual(['new', 'old']);
  });

  test('holds the step to its memory limit', async (t) => {
    const container = shell('dd if=/dev/zero of=/dev/null bs=200M count=1', {
      resources: { limits: { memory: '32Mi', cpu: '500m', 'nvidia.com/gpu': 1 } },
    });
    const { code, stderr } = await startIn(t, { container }).finished;
    expect(code, stderr).toBe(137);
    expect(stderr).toContain('out of memory at its limit of 32Mi');
    expect(stderr).toContain('runs without its limit on nvidia.com/gpu');
  });

  test("ends with the engine's code if it can't start the container", async (t) => {
    const { code, stderr } = await startIn(t, {
      container: shell('true', { securityContext: { capabilities: { add: ['NO_SUCH'] } } }),
    }).finished;
    expect([code, stderr]).toEqual([125, expect.stringContaining('NO_SUCH')]);
  });

  test('turns Ctrl-C into SIGTERM, and saves what the handler writes', async (t) => {
    const running = startIn(t, {
      container: shell("trap 'echo last > /p; exit 3' TERM; echo ready; sleep 600 & wait"),
      outputs: parameterOutputs({ p: '/p' }),
    });
    await running.printed('ready\n');
    process.kill(-running.pid, 'SIGINT');
    const { code, result } = await running.finished;
    expect([code, valuesOf(result)]).toEqual([3, { p: 'last' }]);
  });

  test('resumes from the checkpoint of a run that was stopped', async (t) => {
    const first = startIn(t, {
      metadata: { annotations: { 'argoexec-ts/ckpt.checkpoint': '200ms' } },
      container: shell(
        'cat /tmp/ckpt/n && exit; mkdir /tmp/ckpt; echo 7 > /tmp/ckpt/n; exec sleep 600',
      ),
      securityContext: { runAsUser: 1234 },
      outputs: { artifacts: [{ name: 'ckpt', path: '/tmp/ckpt' }] },
    });
    const { cwd } = first;
    await eventually(
      'a checkpoint',
      () => fs.globSync('artifacts/checkpoints/**/*.manifest', { cwd }).length,
    );
    process.kill(-first.pid, 'SIGINT');
    await first.finished;
    const { code, result } = await startAt(t, cwd).finished;
    expect([code, result.outputs.result]).toEqual([0, '7']);
  });

  test.for([
    [{ image: 'localhost/absent:1', imagePullPolicy: 'Never' }, [], 'localhost/absent:1'],
    [{ image: '--privileged' }, [], '"--privileged" is not an image\'s name'],
    [shell('true', { securityContext: { runAsNonRoot: true } }), [], 'would run as "0"'],
    [shell('true', mounts({ v: '/v' })), [], 'the volume "v" is mounted, but not declared'],
    [shell('true'), ['--volume=v=.'], 'the step mounts no volume "v"'],
    [shell('true'), ['--engine=no-engine'], '--container needs no-engine'],
  ])('refuses what would not start, in one line (%#)', async ([container, args, cause], t) => {
    const { code, stderr } = await startIn(t, { container }, { args }).finished;
    expect([code, stderr.split('\n')]).toEqual([64, [expect.stringContaining(cause), '']]);
  });
});

test("run --container works without root, and saves what only the container's user can read", async (t) => {
  needsPodman(t);
  requirePackages(['uidmap']);
  const cwd = folderWith(t, {
    subid: 'nobody:200000:65536',
    'containers.conf': CONFIG,
    '.config/containers/storage.conf': '[storage]\ndriver = "vfs"',
    'step.yaml': {
      inputs: { artifacts: [{ name: 'a', path: '/w/a', raw: { data: 'private' } }] },
      container: shell('umask 077; mkdir /w/d; cp /w/a /w/d/f', mounts({ w: '/w' })),
      securityContext: { runAsUser: 1234 },
      volumes: [{ name: 'w', emptyDir: {} }],
      outputs: { artifacts: [{ name: 'd', path: '/w/d', archive: { none: {} } }] },
    },
  });
  fs.copyFileSync(join(home, 'image.tar'), join(cwd, 'image.tar'));
  // The PID namespace ends the process that podman leaves to hold its user namespace.
  const asNobody = `mount --bind subid /etc/subuid; mount --bind subid /etc/subgid; chown -R nobody .
    nobody='setpriv --reuid=nobody --regid=nogroup --clear-groups'
    $nobody podman import -q image.tar ${IMAGE} >&2; $nobody "$@"`;
  const running = startRun(t, cwd, ['step.yaml', '--container'], {
    prefix: [...CONTAINER, '--net', 'sh', '-ec', asNobody, 'sh'],
    env: {
      PATH: '/usr/sbin:/usr/bin:/bin',
      HOME: cwd,
      XDG_RUNTIME_DIR: cwd,
      CONTAINERS_CONF: join(cwd, 'containers.conf'),
    },
  });
  const { code, stderr } = await running.finished;
  expect([code, fs.readdirSync(running.TMPDIR)], stderr).toEqual([0, []]);
  expect(fs.readFileSync(join(cwd, 'artifacts/d/f'), 'utf8')).toBe('private');
});

test('run --container leaves no container behind', async (t) => {
  needsPodman(t);
  await startIn(t, { container: shell('exit 1') }).finished;
  expect(await run(t, ['podman', 'ps', '-aq'], { env })).toMatchObject({ code: 0, stdout: '' });
});
