import { chmodSync } from 'node:fs';
import { expect, test } from 'vitest';
import { needsRoot } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER } from '../../support/scripts.ts';

test("a deadline reaches an emissary that may not delete wait's request", async (t) => {
  needsRoot(t);
  const env = {
    ARGO_DEADLINE: '2001-01-01T00:00:00Z',
    ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '600',
  };
  const pod = await scratchPod(t, {}, { env });
  chmodSync(pod.path('var/run/argo/ctr/main'), 0o1777);
  const main = pod.sh(`trap 'exit 7' TERM; ${FOREVER}`, { uid: 1000, gid: 1000 });
  await pod.made('up');
  expect([await pod.wait().exited, await main.exited]).toEqual([0, 7]);
});
