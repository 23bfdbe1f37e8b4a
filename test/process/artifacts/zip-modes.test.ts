import { chmodSync, readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { pack } from '../../support/archives.ts';
import { folderWith, startRun } from '../../support/local-run.ts';
import { needsRoot } from '../../support/process.ts';
import { inputs, storeSteps } from '../../support/store-step.ts';

const step = storeSteps();
const ZIP = { archive: { zip: {} } };

function zipped(t) {
  const folder = folderWith(t, { 'd/tool': 'x' });
  chmodSync(`${folder}/d/tool`, 0o750);
  return pack(t, `${folder}/d`, 'zip');
}

test.for([
  ["the executor's user finds the recorded mode", undefined, '750'],
  ["another user may read and write, as under Argo's executor", 1234, '776'],
])('of a zip of ours, %s', async ([, uid, mode], t) => {
  if (uid) needsRoot(t);
  const objects = { k: readFileSync(await zipped(t)) };
  const pod = await step(
    t,
    (volume) => inputs({ name: 'd', path: `${volume}/d`, s3: { key: 'k' }, ...ZIP }),
    { objects },
  );
  expect(await pod.sh('true', { uid }).exited).toBe(0);
  expect((statSync(pod.path('volume/d/tool')).mode & 0o777).toString(8)).toBe(mode);
});

test('run gives the recorded mode', async (t) => {
  const container = { command: ['stat', '-c', '%a', 'd/tool'] };
  const folder = folderWith(t, {
    'step.json': { container, ...inputs({ name: 'd', path: 'd', ...ZIP }) },
  });
  const { result } = await startRun(t, folder, ['step.json', '--artifact', `d=${await zipped(t)}`])
    .finished;
  expect(result.outputs.result).toBe('750');
});
