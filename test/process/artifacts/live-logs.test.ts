import { describe, expect, test } from 'vitest';
import { annotated } from '../../support/checkpoints.ts';
import { CONTAINER, eventually, needsRoot } from '../../support/process.ts';
import { untilFile } from '../../support/scripts.ts';
import { artifactNames, storeSteps } from '../../support/store-step.ts';
import { MIB } from '../../support/stores/context.ts';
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

  test("of a pod that is made again goes on after the lost pod's, but not after another node's", async (t) => {
    needsRoot(t);
    const pod = (beside, env) =>
      step(t, () => annotated({ 'sync-logs': '100ms' }), { archiveLogs: true, beside, env });
    const first = await pod();
    const containers = [
      first.wait({ prefix: CONTAINER }),
      first.sh('echo lost; exec sleep 60', { prefix: CONTAINER }),
    ];
    const holds = (text) =>
      eventually(text, async () => (await first.text('step/main.log').catch(() => '')) === text);
    await holds('lost\n');
    for (const each of containers) each.kill('SIGKILL');

    const second = await pod(first);
    const running = second.runStep(`echo again; ${untilFile('go')}; echo end`);
    await holds('lost\nagain\n');
    second.write('go', '');
    await running;
    expect(await first.text('step/main.log')).toBe('lost\nagain\nend\n');

    await (await pod(first, { ARGO_NODE_ID: 'node-2' })).runStep('echo other');
    expect(await first.text('step/main.log')).toBe('other\n');
  });

  test('sends each byte about once, and recovers from a lost answer', async (t) => {
    const pod = await step(t, () => annotated({ 'sync-logs': '100ms' }), { archiveLogs: true });
    const rounds = [...'abcdefgh'];
    const script = rounds.map(
      (each) => `head -c 6M /dev/zero | tr '\\0' ${each}; ${untilFile(each)}`,
    );
    let completions = 0;
    pod.proxy.fault = ({ method, url }) => ({
      losesAnswer: method === 'POST' && url.includes('uploadId') && ++completions === 2,
    });
    const running = pod.runStep(`${script.join('; ')}; printf end`, { stdio: 'ignore' });
    for (const [index, each] of rounds.entries()) {
      await eventually(
        each,
        async () => (await pod.store.stat('step/main.log'))?.size === (index + 1) * 6 * MIB,
      );
      pod.write(each, '');
    }
    expect((await running).wait.code).toBe(0);
    const whole = Buffer.concat([
      ...rounds.map((each) => Buffer.alloc(6 * MIB, each)),
      Buffer.from('end'),
    ]);
    expect(whole.equals(await pod.bytes('step/main.log'))).toBe(true);
    const sent = pod.proxy.seen.reduce(
      (sum, { headers }) => sum + Number(headers['content-length'] ?? 0),
      0,
    );
    expect(sent / whole.length).toBeLessThan(2);
  });
});
