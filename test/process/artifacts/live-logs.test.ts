import { describe, expect, test } from 'vitest';
import { annotated } from '../../support/checkpoints.ts';
import { eventually } from '../../support/process.ts';
import { untilFile } from '../../support/scripts.ts';
import { artifactNames, storeSteps } from '../../support/store-step.ts';
import { isComplete } from '../../support/task-result.ts';

const step = storeSteps();

describe.concurrent('a live log', () => {
  const ways = {
    annotation: [annotated({ 'sync-logs': '100ms' }), {}],
    variable: [{}, { ARGOEXEC_SYNC_LOGS: '100ms' }],
  };
  test.for(Object.keys(ways))(
    'is stored and listed while the command runs, by the %s',
    async (way, t) => {
      const [template, env] = ways[way];
      const pod = await step(t, () => template, { archiveLogs: true, env });
      const running = pod.runStep(`echo 1; ${untilFile('a')}; echo 2; ${untilFile('b')}; echo 3`);
      for (const [text, next] of [
        ['1\n', 'a'],
        ['1\n2\n', 'b'],
      ]) {
        await eventually(
          text,
          async () => (await pod.text('step/main.log').catch(() => '')) === text,
        );
        await pod.reported((result) => artifactNames(result).includes('main-logs'));
        expect(isComplete(pod.api.stored)).toBe(false);
        pod.write(next, '');
      }
      expect((await running).wait.code).toBe(0);
      expect(await pod.text('step/main.log')).toBe('1\n2\n3\n');
    },
  );
});
