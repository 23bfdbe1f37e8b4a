import { expect, test } from 'vitest';
import { refuse } from '../../support/fake-api.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { webServer } from '../../support/web-server.ts';

const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

test('the agent watches again however a watch ends, and repeats no task', async (t) => {
  const pod = await scratchPod(t, {}, { init: false });
  const web = await webServer(t, (_request, response) => response.end());
  const added = line('ADDED', { spec: { tasks: { a: { http: { url: web.url } } } } });
  const patched = Promise.withResolvers();
  const watches = [
    (response) => refuse(response, 503, 'starting'),
    (response) => response.write(added.slice(0, 20), () => response.destroy()),
    (response) => response.end(added),
    (response) => response.end(added + line('ERROR', { code: 410, message: 'too old' })),
    (response) => patched.promise.then(() => response.end(added + line('DELETED', {}))),
  ];
  pod.api.fault = ({ method, body }, response) => {
    if (method === 'GET') return watches.shift()(response) || true;
    patched.resolve(body.status.nodes.a.phase);
    return response.end('{}');
  };
  const { code } = await pod.executor(['agent'], { flags: ['main'] }).ended;
  expect([code, watches.length, await patched.promise, web.requests.length]).toEqual([
    0,
    0,
    'Succeeded',
    1,
  ]);
});

test('the agent says which permission it lacks', async (t) => {
  const pod = await scratchPod(t, {}, { init: false });
  pod.api.fault = (_request, response) => refuse(response, 403, 'cannot watch workflowtasksets');
  const { code } = await pod.executor(['agent'], { flags: ['main'] }).ended;
  expect([code, pod.message('agent')]).toEqual([64, 'cannot watch workflowtasksets']);
});
