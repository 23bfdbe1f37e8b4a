// bindfs stands in for the FUSE drivers of object stores, which refuse what a bucket can't do.
import { chmodSync, mkdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { needsLab, NODE_IP, onNode } from '../support/cluster/api.ts';
import { startStep } from '../support/cluster/pods.ts';
import { shell } from '../support/cluster/step-pod.ts';
import { VARIANT } from '../support/cluster/variants.ts';
import { scratchFolder } from '../support/process.ts';
import { volumeStep } from '../support/volume-step.ts';

const ONE_OWNER = '--force-user=777 --force-group=777 --perms=a+rwX --chown-deny --chgrp-deny';

async function fuseVolume(t, options) {
  needsLab(t);
  t.skip(VARIANT !== 'fuse', 'needs bindfs: use npm run lab -- fuse');
  const folder = scratchFolder(t);
  const [source, path] = [`${folder}/source`, `${folder}/mount`];
  for (const each of [source, path]) mkdirSync(each);
  chmodSync(source, 0o777);
  const { code, stderr } = await onNode('bindfs', ...options.split(' '), source, path);
  expect(code, stderr).toBe(0);
  t.onTestFinished(() => onNode('umount', '--lazy', path));
  return { name: 'work', hostPath: { path } };
}

describe.concurrent('a step loads and saves on a FUSE volume', () => {
  test.for([
    ['with one owner, that ignores chmod', `${ONE_OWNER} --chmod-ignore`, true],
    ['that refuses chmod', `${ONE_OWNER} --chmod-deny`, true],
    // Upstream's executor can't load an input there either.
    [
      'that refuses renames and deletions, if it has only outputs',
      `${ONE_OWNER} --chmod-deny --rename-deny --delete-deny`,
      false,
    ],
  ])('%s', async ([, options, hasInputs], t) => {
    const volumes = [await fuseVolume(t, options)];
    const { script, template, check } = await volumeStep(t, '/work', { host: NODE_IP, hasInputs });
    const container = shell(script, {
      volumeMounts: [{ name: 'work', mountPath: '/work' }],
      securityContext: { runAsUser: 1234 },
    });
    const step = await startStep(t, { container, ...template }, { volumes });
    const { phase, messages, result } = await step.ended();
    expect([phase, Object.values(messages).filter(Boolean)]).toEqual(['Succeeded', []]);
    check(result);
  });
});
