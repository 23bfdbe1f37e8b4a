// The step can change any shared path at any moment, and must get nothing of the executor's by that.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { eventually, needsRoot, start } from '../../support/process.ts';
import { FOREVER } from '../../support/scripts.ts';
import { artifactNames, NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { PASSWORD } from '../../support/stores/servers.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

const step = storeSteps();

/** Runs the step's container without the secrets, as a pod does. */
function withoutSecrets(pod) {
  const hide = 'mount -t tmpfs none "$0" && exec "$@"';
  return { prefix: ['unshare', '--mount', 'sh', '-c', hide, pod.path('argo/secret')] };
}

/** All that left the pod. */
async function published(pod) {
  const objects = await Promise.all((await pod.keys()).map((key) => pod.text(key)));
  return JSON.stringify([objects, pod.api.requests.map(({ body }) => body), pod.message('wait')]);
}

describe('a sidecar that keeps exchanging a folder with a link to the secrets', () => {
  const EXCHANGE = `
    const { renameSync } = require('node:fs');
    console.log('exchanging');
    for (;;) for (const name of ['folder', 'link']) { renameSync(name, 'd'); renameSync('d', name); }`;

  async function runBeside(t, pod) {
    pod.write('volume/folder/password', 'harmless');
    symlinkSync(pod.path('argo/secret/store'), pod.path('volume/link'));
    const sidecar = start(t, [process.execPath, '-e', EXCHANGE], { cwd: pod.path('volume') });
    await sidecar.printed('exchanging');
    return (await pod.runStep('true', withoutSecrets(pod))).result;
  }

  test('gets the secret into no parameter', async (t) => {
    needsRoot(t);
    const pod = await step(t, (volume) => {
      const source = { path: `${volume}/d/password`, default: 'absent' };
      const names = Array.from({ length: 900 }, (_, index) => [`p${index}`, source]);
      return { outputs: parameterOutputs(Object.fromEntries(names)) };
    });
    const values = Object.values(valuesOf(await runBeside(t, pod)));
    expect(values).toHaveLength(900);
    expect(values.filter((value) => !['harmless', 'absent'].includes(value))).toEqual([]);
  });

  test('gets it into no artifact', async (t) => {
    needsRoot(t);
    const pod = await step(t, (volume) =>
      outputs(
        ...Array.from({ length: 200 }, (_, index) => ({
          name: `a${index}`,
          path: `${volume}/${index % 2 ? 'd' : 'd/password'}`,
          optional: true,
          ...NONE,
        })),
      ),
    );
    expect(isComplete(await runBeside(t, pod))).toBe(true);
    expect(await published(pod)).not.toContain(PASSWORD);
  });
});

describe.concurrent('a step that replaces what is under /var/run/argo', () => {
  const template = () => ({
    outputs: {
      ...parameterOutputs({ p: 'p' }),
      ...outputs({ name: 'f', path: 'f', ...NONE }).outputs,
    },
  });
  const options = {
    archiveLogs: true,
    env: {
      ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '1',
      ARGO_INCLUDE_SCRIPT_OUTPUT: 'true',
      ARGOEXEC_ARCHIVE_EXECUTOR_LOGS: 'true',
    },
  };
  const WRITE = 'echo 1 >p; echo 2 >f; echo line';

  function entriesOf(pod, kind) {
    const shared = pod.path('var/run/argo');
    return readdirSync(shared, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isDirectory() === (kind === 'folders'))
      .map((entry) => join(entry.parentPath, entry.name).slice(pod.root.length));
  }

  test.for([
    [
      'each file with a link to a secret',
      'files',
      (path, to) => symlinkSync(`${to}/password`, path),
    ],
    ['each file with a link to nothing', 'files', (path, to) => symlinkSync(`${to}/new`, path)],
    ['each file with a FIFO', 'files', (path) => execFileSync('mkfifo', [path])],
    ['each file with a folder', 'files', (path) => mkdirSync(path)],
    ['each folder with a link to the secrets', 'folders', (path, to) => symlinkSync(to, path)],
  ])('%s gets nothing, and can be stopped', async ([, kind, plant], t) => {
    needsRoot(t);
    // The names that a step's end will use are learnt from one that has ended.
    const earlier = await step(t, template, options);
    await earlier.runStep(WRITE);
    const pod = await step(t, template, options);
    const secrets = pod.path('argo/secret/store');
    const [wait, main] = [pod.wait(), pod.sh(`${WRITE}; ${FOREVER}`, withoutSecrets(pod))];
    await Promise.all([pod.made('up'), pod.reported()]);
    const names = new Set([...entriesOf(earlier, kind), ...entriesOf(pod, kind)]);
    // The deepest first, so that the test itself follows no link.
    for (const path of [...names]
      .sort()
      .reverse()
      .map((name) => pod.path(name))) {
      try {
        mkdirSync(dirname(path), { recursive: true });
        rmSync(path, { recursive: true, force: true });
        plant(path, secrets);
      } catch {
        // A beat has made the file anew in this very moment.
      }
    }
    for (const each of [main, wait]) each.kill('SIGTERM');
    await Promise.all([main.exited, wait.exited]);
    expect(isComplete(pod.api.stored)).toBe(true);
    expect(await published(pod)).not.toContain(PASSWORD);
    expect(readdirSync(secrets)).toEqual(['password', 'user']);
    expect(pod.read('argo/secret/store/password')).toBe(PASSWORD);
  });
});

test('a step that rewrites the template while Node still starts changes nothing for wait', async (t) => {
  const pod = await step(t, () => outputs({ name: 'f', path: 'f', ...NONE }));
  const wait = pod.wait();
  const child = () => Number(readFileSync(`/proc/${wait.pid}/task/${wait.pid}/children`, 'utf8'));
  const node = await eventually('the Node program', child, { everyMs: 1 });
  process.kill(node, 'SIGSTOP');
  const forge = 'chmod u+w "$0"; sed -i s/step/forged/ "$0"';
  pod.emissary(['sh', '-c', `${forge}; echo 1 >f; touch up`, 'var/run/argo/template']);
  await pod.made('up');
  process.kill(node, 'SIGCONT');
  expect([await wait.exited, await pod.keys()]).toEqual([0, ['step/f']]);
});

test('an optional output that is a dangling link off its volume counts as absent', async (t) => {
  const pod = await step(t, (volume) =>
    outputs({ name: 'o', path: `${volume}/o`, optional: true }),
  );
  const { wait, result } = await pod.runStep('ln -s /nowhere/at/all volume/o');
  expect([wait.code, artifactNames(result)]).toEqual([0, []]);
});

describe('a template that was rewritten before wait started', () => {
  const REFUSAL = 'is not the template that init saw';
  const FILE = 'var/run/argo/template';
  const saving = (more) => () => ({ ...outputs({ name: 'f', path: 'f', ...NONE }), ...more });
  const forge = (pod) => {
    const text = pod.read(FILE).replace('"step"', '"forged"');
    rmSync(pod.path(FILE));
    pod.write(FILE, text);
    return text;
  };

  test.for([0, 200_000])('fails wait, with %i more bytes in it', async (size, t) => {
    const pod = await step(t, saving({ name: 'x'.repeat(size) }), { init: false });
    pod.write('argo/config/ARGO_TEMPLATE', JSON.stringify(pod.template));
    const env = { ARGO_TEMPLATE: 'offloaded' };
    expect(await pod.executor(['init'], { env }).exited).toBe(0);
    forge(pod);
    expect([await pod.wait().exited, pod.message('wait')]).toEqual([
      2,
      expect.stringContaining(REFUSAL),
    ]);
  });

  test('stops the command, whose outputs would be lost', async (t) => {
    const pod = await step(t, saving());
    forge(pod);
    const { main } = await pod.runStep(FOREVER);
    expect([main.code, pod.message('main')]).toEqual([143, expect.stringContaining(REFUSAL)]);
  });

  test("fails wait if it is sealed anew with all but the store's password", async (t) => {
    const pod = await step(t, saving());
    pod.write('argo/secret/store/password', 'a guess');
    expect(await pod.init({ env: { ARGO_TEMPLATE: forge(pod) } }).exited).toBe(0);
    pod.write('argo/secret/store/password', PASSWORD);
    expect([await pod.wait().exited, pod.message('wait')]).toEqual([
      2,
      expect.stringContaining(REFUSAL),
    ]);
  });

  test('is told from a renewed Secret by ARGOEXEC_TEMPLATE_KEY', async (t) => {
    const pod = await step(t, saving(), { env: { ARGOEXEC_TEMPLATE_KEY: 'fixed' } });
    pod.write('argo/secret/other/token', 'renewed');
    expect([(await pod.runStep('touch f')).wait.code, await pod.keys()]).toEqual([0, ['step/f']]);
    forge(pod);
    expect(await pod.wait().exited).toBe(2);
  });
});
