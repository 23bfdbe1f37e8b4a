import { expect, test } from 'vitest';
import { BUSYBOX, get } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { TAGS, workflowWith } from '../support/tags.ts';

const controller = sharedController({ since: 3.5 });

test("Argo's controller fills in tags as `run` is held to", async (t) => {
  const { space, submit } = await controller(t);
  const tags = TAGS.map(([tag]) => tag);
  const { spec, metadata } = workflowWith(tags, BUSYBOX);
  const flow = await submit(spec, metadata);
  const pod = await flow.until('a pod', async ({ status }) => {
    if (['Failed', 'Error'].includes(status?.phase)) throw new Error('the workflow failed');
    return (await get(`${space.core}/pods`)).items[0];
  });
  const { args } = pod.spec.containers.find(({ name }) => name === 'main');
  expect(tags.map((tag, index) => [tag, args[index]])).toEqual(TAGS);
});
