import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { refuse } from '../../support/fake-api.ts';
import { eventually } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

const TEMPLATE = { outputs: parameterOutputs({ p: 'p' }) };
const SHORT_REQUESTS = ['--request-timeout', '1s'];
const FAULTS = {
  429: (response) => refuse(response, 429, 'too many requests'),
  500: (response) => refuse(response, 500, 'etcdserver: leader changed'),
  503: (response) => refuse(response, 503, 'unavailable'),
  'a quota conflict': (response) =>
    refuse(response, 409, 'Operation cannot be fulfilled on resourcequotas "q"'),
  "a balancer's page": (response) => response.writeHead(502).end('<html>'),
  'a reset': (response) => response.destroy(),
  'half an answer': (response) =>
    response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy()),
  silence: () => true,
};

describe.concurrent('wait', () => {
  test.for(Object.keys(FAULTS))('outlasts %s on its first and last write', async (name, t) => {
    const pod = await scratchPod(t, TEMPLATE);
    const left = { POST: 2, PATCH: 2 };
    pod.api.fault = ({ method }, response) =>
      left[method]-- > 0 && (FAULTS[name](response) || true);
    const wait = pod.wait({ flags: SHORT_REQUESTS });
    await pod.reported();
    pod.sh('echo 1 > p');
    expect([await wait.exited, isComplete(pod.api.stored), valuesOf(pod.api.stored).p]).toEqual([
      0,
      true,
      '1',
    ]);
    expect(pod.api.requests.length).toBeGreaterThanOrEqual(6);
  });

  test('allows more time to a server that is always too slow', async (t) => {
    const pod = await scratchPod(t, TEMPLATE);
    pod.api.fault = () => sleep(1500, false);
    const wait = pod.wait({ flags: SHORT_REQUESTS, env: { ARGOEXEC_API_RETRY_TIMEOUT: '60s' } });
    pod.sh('echo 1 > p');
    expect([await wait.exited, isComplete(pod.api.stored)]).toEqual([0, true]);
  });

  test('waits as long as Retry-After says', async (t) => {
    const pod = await scratchPod(t);
    pod.api.fault = (_, response) =>
      pod.api.requests.length === 1 && refuse(response, 429, 'later', { 'retry-after': '2' });
    expect((await pod.runStep('true')).wait.code).toBe(0);
    expect(pod.api.requests[1].at - pod.api.requests[0].at).toBeGreaterThanOrEqual(2000);
  });

  test('reads a rotated token again', async (t) => {
    const pod = await scratchPod(t);
    const wait = pod.wait();
    await pod.reported();
    pod.api.token = 'second-token';
    pod.sh('true');
    await wait.printed('Unauthorized');
    pod.write('var/run/secrets/kubernetes.io/serviceaccount/token', 'second-token\n');
    expect([await wait.exited, isComplete(pod.api.stored)]).toEqual([0, true]);
    expect(wait.output()).not.toContain('-token');
  });

  test('makes a deleted result again', async (t) => {
    const pod = await scratchPod(t, TEMPLATE);
    const wait = pod.wait();
    await pod.reported();
    pod.api.stored = undefined;
    pod.sh('echo 1 > p');
    expect([await wait.exited, isComplete(pod.api.stored), valuesOf(pod.api.stored).p]).toEqual([
      0,
      true,
      '1',
    ]);
  });

  test("can't be undone by a request of its own that arrives late", async (t) => {
    const pod = await scratchPod(t, TEMPLATE);
    const held = [];
    // The first report of progress is applied only after the end.
    pod.api.fault = (request) => request.body.progress && !held.length && held.push(request);
    const env = {
      ARGO_PROGRESS_FILE: pod.path('progress'),
      ARGO_PROGRESS_FILE_TICK_DURATION: '10ms',
      ARGO_PROGRESS_PATCH_TICK_DURATION: '10ms',
    };
    const wait = pod.wait({ flags: SHORT_REQUESTS, env });
    await pod.reported();
    pod.write('progress', '1/2');
    await eventually('a held request', () => held.length);
    pod.sh('echo 1 > p');
    expect(await wait.exited).toBe(0);
    pod.api.apply(held[0]);
    expect([isComplete(pod.api.stored), valuesOf(pod.api.stored).p]).toEqual([true, '1']);
  });

  test.for([
    ['refuses', (api) => api.close(), 'connect: connection refused'],
    [
      'resets',
      (api) => (api.fault = (_, response) => response.destroy()),
      'connection reset by peer',
    ],
    ['hangs', (api) => (api.fault = () => true), 'i/o timeout'],
  ])(
    "gives up at its limit on a server that %s, in words that the controller's retry policy knows",
    async ([, breakIt, words], t) => {
      const pod = await scratchPod(t, {}, { env: { ARGOEXEC_API_RETRY_TIMEOUT: '1s' } });
      breakIt(pod.api);
      expect([
        await pod.sh('true').exited,
        await pod.wait({ flags: ['--request-timeout', '3s'] }).exited,
      ]).toEqual([0, 64]);
      expect(pod.message('wait')).toContain(words);
    },
  );

  test('leaves out only the value that the server finds too large', async (t) => {
    const pod = await scratchPod(t, { outputs: parameterOutputs({ small: 'small', big: 'big' }) });
    pod.api.fault = ({ body }, response) =>
      JSON.stringify(body).length > 50_000 &&
      refuse(response, 500, 'etcdserver: request is too large');
    const { wait, result } = await pod.runStep('echo 1 > small; yes | head -c 100000 > big');
    expect([wait.code, isComplete(result), valuesOf(result)]).toEqual([
      64,
      true,
      { small: '1', big: undefined },
    ]);
    expect(pod.message('wait')).toMatch(
      /^output parameter "big" \(\d+ bytes\) is too large for the API server/,
    );
  });
});
