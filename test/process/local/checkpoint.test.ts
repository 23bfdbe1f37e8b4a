import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, startRun } from '../../support/local-run.ts';
import { scratchFolder } from '../../support/process.ts';

test('the training example goes on after Ctrl-C, and leaves no checkpoint at its end', async (t) => {
  const path = join(scratchFolder(t), 'ckpt');
  const example = readFileSync('examples/spot-training.yaml', 'utf8');
  const folder = folderWith(t, {
    'step.yaml': example
      .replaceAll('/tmp/ckpt', path)
      .replace('sleep 1', `sleep $(cat ${path}-pause)`),
  });
  writeFileSync(`${path}-pause`, '0.7');
  const first = startRun(t, folder, ['step.yaml']);
  await first.printed('epoch 2');
  first.kill('SIGINT');
  await first.finished;
  const epoch = readFileSync(join(path, 'epoch'), 'utf8');
  rmSync(path, { recursive: true });

  writeFileSync(`${path}-pause`, '0');
  const second = await startRun(t, folder, ['step.yaml']).finished;
  expect(second.stderr).toContain(`starting after epoch ${epoch}`);
  expect([second.code, existsSync(join(folder, 'artifacts/checkpoints'))]).toEqual([0, false]);
});
