// The YAML is what Hera generates from pipeline.py, and the runner step runs Hera's own runner.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isInstalled } from '../../../scripts/build/tools.ts';
import { folderWith, startRun } from '../../support/local-run.ts';
import { run } from '../../support/process.ts';
import { install } from '../../support/stores/tools.ts';

const FIXTURES = 'test/fixtures/hera';

function project(t) {
  t.skip(!isInstalled('python3'), 'needs python3');
  const cwd = folderWith(t, { 'secrets/api/token': 's3cret' });
  cpSync(FIXTURES, cwd, { recursive: true });
  return cwd;
}

async function withHera() {
  const pip = ['python3', '-m', 'pip', 'install', '-q', '--no-compile', '--target'];
  return { PYTHONPATH: await install('hera', (target) => [...pip, target, 'hera[yaml]==7.1.0']) };
}

describe.concurrent('run, on what Hera generates', () => {
  test.for([
    ['pipeline.yaml --task split -p parts=1', '[{"part": 0}, {"part": 1}]'],
    [
      'pipeline.yaml --task fetch --set item={"part":4} --secrets-dir secrets',
      '4 0 a "b" <c> s3cret',
    ],
    ['pipeline.yaml --task tell -f . -n team', 'TEAM IS DONE'],
    ['submitted.yaml --task notify -f shared.yaml', 'GOOD NEWS'],
  ])('%s', async ([line, wanted], t) => {
    const { code, result, stderr } = await startRun(t, project(t), line.split(' ')).finished;
    expect([code, result.outputs?.result], stderr).toEqual([0, wanted]);
  });

  test('a runner step gets its parameters and its input, and its output is kept', async (t) => {
    const [cwd, env] = [project(t), await withHera()];
    const yaml = (folder) => readFileSync(join(folder, 'pipeline.yaml'), 'utf8');
    expect((await run(t, ['python3', '-m', 'pipeline'], { cwd, env })).code).toBe(0);
    expect(yaml(cwd)).toBe(yaml(FIXTURES));

    writeFileSync(join(cwd, 'rows.csv'), 'rows');
    const args = ['pipeline.yaml', '--task=train', '--artifact=data=rows.csv', '-p', 'rate=0.5'];
    const { code, result, stderr } = await startRun(t, cwd, args, { env }).finished;
    expect([code, result.outputs?.result], stderr).toEqual([0, 'trained on rows']);
    expect(JSON.parse(readFileSync(join(cwd, 'artifacts/model'), 'utf8'))).toEqual({
      rate: 1,
      size: 96,
    });
  });
});
