import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { annotated } from '../../support/features.ts';
import { scratchFolder } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { untilFile } from '../../support/scripts.ts';
import { parameterOutputs, valuesOf } from '../../support/task-result.ts';

const TOKEN = 'hunter2/hunter';
const MASKED = annotated('mask-secrets');
const fromSecret = (name) => ({ name, valueFrom: { secretKeyRef: { name: 's', key: 'k' } } });
const container = { env: [fromSecret('TOKEN'), { name: 'PLAIN', value: 'visible' }] };
const env = { TOKEN, PLAIN: 'visible' };

test('masks the log and the message, but neither the result nor a parameter', async (t) => {
  const template = { ...MASKED, container, outputs: parameterOutputs({ p: 'p' }) };
  const pod = await scratchPod(t, template, { env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' } });
  const script =
    'echo $PLAIN $TOKEN | tee p main.termination-log; echo $TOKEN | base64 >&2; printf hunte >&2';
  const { main, result } = await pod.runStep(script, { env });
  expect([main.stdout, pod.message('main')]).toEqual(['visible ***\n', 'visible ***\n']);
  expect(main.stderr).toMatch(/\n\*\*\*\nhunte$/);
  expect([result.outputs.result, valuesOf(result).p]).toEqual([
    `visible ${TOKEN}`,
    `visible ${TOKEN}`,
  ]);
});

test('masks the log that is archived, and the end of stderr as a message', async (t) => {
  const template = { ...MASKED, container, archiveLocation: { archiveLogs: true } };
  const pod = await scratchPod(t, template, { env: { ARGOEXEC_STDERR_MESSAGE: 'true' } });
  await pod.sh('echo bad $TOKEN >&2; exit 1', { env }).ended;
  expect([pod.read('var/run/argo/outputs/main.log'), pod.message('main')]).toEqual([
    'bad ***\n',
    'bad ***',
  ]);
});

test('shows a prompt at once, and masks a secret whose halves come far apart', async (t) => {
  const pod = await scratchPod(t, { ...MASKED, container });
  const main = pod.sh(
    `printf 'which h'; ${untilFile('go')}; printf ' hunter2'; sleep 0.5; echo /hunter`,
    { env },
  );
  await main.printed('which h');
  pod.write('go', '');
  expect((await main.ended).stdout).toBe('which h ***\n');
});

test.for([
  ['a prefix', { prefix: 'DB_' }, '*** other 3.12.1 visible\n'],
  ['no prefix', {}, '*** *** 3.12.1 visible\n'],
])('masks what a whole Secret may have brought, with %s', async ([, source, expected], t) => {
  const envFrom = [{ ...source, secretRef: { name: 's' } }];
  const pod = await scratchPod(t, { ...MASKED, container: { ...container, envFrom } });
  const own = { ...env, DB_KEY: 'opensesame', OTHER: 'other', PYTHON_VERSION: '3.12.1' };
  expect(
    (await pod.sh('echo $DB_KEY $OTHER $PYTHON_VERSION $PLAIN', { env: own }).ended).stdout,
  ).toBe(expected);
});

async function podWithFiles(t, files, asked = MASKED) {
  const root = scratchFolder(t);
  const volumes = [
    { name: 'secret', secret: {} },
    { name: 'config', configMap: {} },
  ];
  const volumeMounts = Object.keys(files).map((name) => ({ name, mountPath: join(root, name) }));
  const pod = await scratchPod(t, { ...asked, volumes, container: { volumeMounts } }, { root });
  for (const [name, content] of Object.entries(files)) {
    // As the kubelet lays them out.
    mkdirSync(join(root, name));
    pod.write(`${name}/..data/folder/key`, content);
    symlinkSync('..data/folder', join(root, name, 'folder'));
  }
  return pod;
}

test("masks the files of a Secret, and not a ConfigMap's", async (t) => {
  const pod = await podWithFiles(t, { config: 'a setting\n', secret: 'first line\nsecond line\n' });
  expect((await pod.sh('cat config/folder/key; tail -1 secret/folder/key').ended).stdout).toBe(
    'a setting\n***\n',
  );
});

test("doesn't start a command whose secrets are too large to mask", async (t) => {
  const pod = await podWithFiles(t, { secret: 'x'.repeat(2 ** 20 + 1) });
  expect([await pod.sh('touch ran').exited, pod.has('ran')]).toEqual([64, false]);
  expect(pod.message('main')).toContain('secret/folder/key, the secrets are more than');
});

test('masks the end of stderr in the message, even where the log is left alone', async (t) => {
  const pod = await scratchPod(t, { ...annotated('stderr-message'), container });
  const main = await pod.sh('echo bad $TOKEN >&2; exit 1', { env }).ended;
  expect([main.stderr, pod.message('main')]).toEqual([`bad ${TOKEN}\n`, 'bad ***']);
});

test('leaves the end of stderr out of the message if the secrets are too large to mask', async (t) => {
  const pod = await podWithFiles(
    t,
    { secret: 'x'.repeat(2 ** 20 + 1) },
    annotated('stderr-message'),
  );
  expect([await pod.sh('echo bad >&2; exit 3').exited, pod.message('main')]).toEqual([3, '']);
});

test('always masks a command that is not found', async (t) => {
  const pod = await scratchPod(t, { container });
  const { code, stderr } = await pod.emissary([`mysql -p${TOKEN}`], { env }).ended;
  expect([code, pod.message('main')]).toEqual([64, expect.stringContaining('mysql -p***')]);
  expect(stderr).not.toContain('hunter');
});

test("masks variables that the template doesn't have, if their names or values tell", async (t) => {
  const pod = await scratchPod(t, MASKED);
  const own = {
    CLUSTER_TOKEN: 'opensesame',
    DATABASE: 'pg://me:swordfish@db/x',
    SSH_KEY: '/etc/passwd',
    USE_AUTH: 'true',
    REGION: 'north',
  };
  const script = 'echo $CLUSTER_TOKEN $DATABASE $SSH_KEY $USE_AUTH $REGION';
  expect((await pod.sh(script, { env: own }).ended).stdout).toBe(
    '*** pg://me:***@db/x /etc/passwd true north\n',
  );
});

test.for([
  JSON.stringify({ containers: [{ name: 'main', ...container }] }),
  'containers:\n- name: main\n  env:\n  - {name: PLAIN, value: visible}\n  - valueFrom: {secretKeyRef: {name: s, key: k}}\n    name: TOKEN',
])("masks a Secret that the template's podSpecPatch adds: %j", async (patch, t) => {
  const pod = await scratchPod(t, { ...MASKED, podSpecPatch: patch.replace('TOKEN', 'ODD') });
  const own = { ODD: TOKEN, PLAIN: 'visible' };
  expect((await pod.sh('echo $PLAIN $ODD', { env: own }).ended).stdout).toBe('visible ***\n');
});

test("masks the variables that are named, with the cluster's", async (t) => {
  const pod = await scratchPod(t, annotated('mask-variables', 'db_* $ONE'), { init: false });
  await pod.init({ env: { ARGOEXEC_MASK_VARIABLES: 'TWO' } }).ended;
  const own = { DB_URL: 'first', ONE: 'second', TWO: 'third', OTHER: 'fourth' };
  expect((await pod.sh('echo $DB_URL $ONE $TWO $OTHER', { env: own }).ended).stdout).toBe(
    '*** *** *** fourth\n',
  );
});

test('says once that init containers are not masked', async (t) => {
  const pod = await scratchPod(t, { ...MASKED, initContainers: [{ name: 'a' }, { name: 'b' }] });
  const { wait } = await pod.runStep('true');
  expect(wait.stderr.match(/not masked.*/g)).toEqual([expect.stringContaining('"a, b"')]);
});

test('is off unless asked for', async (t) => {
  const pod = await scratchPod(t, { container });
  expect((await pod.sh('echo $TOKEN', { env }).ended).stdout).toBe(`${TOKEN}\n`);
});
