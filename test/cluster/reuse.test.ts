import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { BUSYBOX } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { labStore } from '../support/cluster/step-pod.ts';

const controller = sharedController({ config: { artifactRepository: { s3: labStore().s3 } } });

test("the manual's pipeline gathers its reports, and tests nothing in its second run", async (t) => {
  const { submit, space } = await controller(t);
  const [, text] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/reuse.md', 'utf8'));
  const own = text.replaceAll('busybox:1.37', BUSYBOX).replace('caches/', `${space.name}/`);
  for (const isMemoized of [false, true]) {
    const flow = await submit(parse(own).spec);
    const { phase, pods } = await flow.ended();
    expect([phase, pods('test').map((node) => node.memoizationStatus.hit)]).toEqual([
      'Succeeded',
      [isMemoized, isMemoized],
    ]);
    expect(await (await flow.step('summary')).log('main')).toBe('unit passed\nlint passed\n');
  }
});
