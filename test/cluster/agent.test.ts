import { cpSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { IMAGE, needsLab, NODE_IP, request, SERVICE_CIDR } from '../support/cluster/api.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { followPod } from '../support/cluster/pods.ts';
import { AGENT_RULES, taskSet, workplace } from '../support/cluster/templates.ts';
import { eventually } from '../support/process.ts';
import { proxyServer, selfSigned, webServer } from '../support/web-server.ts';

const succeeded = (result) => ({ phase: 'Succeeded', outputs: { result } });
const failed = (message, outputs) => ({
  phase: 'Failed',
  message: expect.stringContaining(message),
  outputs,
});

/** `/STATUS` and `/STATUS?LOCATION` answer so, `/bytes/N`, `/zeros/N` and `/gzip/N` with N bytes, and `/hang` never. */
function answer({ url }, response) {
  const [path, location] = url.split('?');
  const [, word, size] = path.split('/');
  if (word === 'bytes') response.end('x'.repeat(size));
  else if (word === 'zeros') response.end(Buffer.alloc(Number(size)));
  else if (word === 'gzip')
    response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(size)));
  else if (word !== 'hang')
    response
      .writeHead(word, { 'x-tag': ['a', 'b'], ...(location && { location }) })
      .end(`{"said":${word}}`);
}

async function startAgent(t, tasks, env) {
  const place = await workplace(t, AGENT_RULES);
  const set = await taskSet(place.space, tasks);
  const variables = {
    ARGO_WORKFLOW_UID: 'uid',
    ARGO_AGENT_PATCH_RATE: '200ms',
    ARGO_PLUGIN_NAMES: 'null',
    ARGO_PLUGIN_ADDRESSES: 'null',
    ...env,
  };
  expect((await place.argoexec(['agent', 'init'], variables).ended).code).toBe(0);
  const start = (more) => place.argoexec(['agent', 'main'], { ...variables, ...more });
  return { ...place, set, start, agent: start() };
}

function httpTasks(templates) {
  return Object.fromEntries(Object.entries(templates).map(([id, http]) => [id, { http }]));
}

describe.concurrent('the agent', () => {
  test('judges each response, and sends each request once', async (t) => {
    const web = await webServer(t, answer);
    // On an address of its own, where no other test can take the port over.
    const closed = await webServer(t, answer, { host: '127.0.0.3' });
    const on = (path, successCondition) => ({ url: web.url + path, successCondition });
    const rich = `response.statusCode == 404 && response.headers["X-Tag"][1] == "b" && response.headers.Get("x-tag") == "a"
      && fromJSON(response.body).said == 404 && request.url endsWith "/404" && len(response.headers["Absent"]) == 0`;
    const { set, agent } = await startAgent(t, {
      ...httpTasks({
        plain: on('/200'),
        packed: on('/gzip/3'),
        packedHead: { ...on('/gzip/3'), method: 'HEAD' },
        swelling: on('/gzip/4000000'),
        status: on('/503'),
        met: on('/404', rich),
        unmet: on('/201', 'response.body contains "google"'),
        mistyped: on('/202', 'respons.body'),
        notBool: on('/203', 'response.body'),
        slow: { ...on('/hang'), timeoutSeconds: 1 },
        noScheme: { url: 'no-scheme' },
        noKey: {
          ...on('/202'),
          headers: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'store', key: 'absent' } } }],
        },
      }),
      other: { suspend: {} },
    });
    expect(await set.ended()).toEqual({
      plain: succeeded('{"said":200}'),
      packed: succeeded('xxx'),
      packedHead: succeeded(''),
      swelling: failed('too large for a result'),
      status: failed('received non-2xx response code: 503', { result: '{"said":503}' }),
      met: succeeded('{"said":404}'),
      unmet: failed(`successCondition 'response.body contains "google"' evaluated false`, {
        result: '{"said":201}',
      }),
      mistyped: failed('unknown name respons'),
      notBool: failed('expected a bool, got string'),
      slow: failed('/hang": context deadline exceeded'),
      noScheme: failed('http.url is not an http:// or https:// URL'),
      noKey: failed("secret 'store' does not have the key 'absent'"),
      other: { phase: 'Error', message: expect.stringContaining('unknown task type') },
    });
    closed.close();
    await set.add(httpTasks({ refused: { url: `${closed.url}/?key=hunter2` } }));
    const { refused } = await set.ended(['refused']);
    expect(refused).toEqual(failed('connect: connection refused'));
    expect(refused.message).not.toContain('hunter2');
    expect(['/200', '/503', '/202'].map(web.count)).toEqual([1, 1, 0]);
    await set.complete();
    expect(await agent.exited).toBe(0);
  });

  test('sends the headers and body that the template has', async (t) => {
    const web = await webServer(t, answer);
    const headers = [
      { name: 'X-Many', value: '1' },
      { name: 'x-many', value: '2' },
      { name: 'HOST', value: 'virtual' },
      { name: 'X-Secret', valueFrom: { secretKeyRef: { name: 'store', key: 'password' } } },
    ];
    const { set, agent } = await startAgent(
      t,
      httpTasks({
        text: { url: `${web.url}/200`, headers, body: 'é' },
        bytes: {
          url: `${web.url}/201`,
          method: 'PUT',
          body: 'unused',
          bodyFrom: { bytes: btoa('raw') },
        },
      }),
    );
    await set.ended();
    const [text, bytes] = web.requests.toSorted((a, b) => a.url.localeCompare(b.url));
    expect(text).toMatchObject({
      method: 'GET',
      body: 'é',
      headers: {
        'x-many': ['1', '2'],
        host: ['virtual'],
        'x-secret': [process.env.LAB_S3_SECRET_KEY],
      },
    });
    expect([bytes.method, bytes.body, bytes.headers['content-type']]).toEqual([
      'PUT',
      'raw',
      undefined,
    ]);
    await request('DELETE', set.path);
    expect(await agent.exited).toBe(0);
    expect(agent.output()).not.toContain(process.env.LAB_S3_SECRET_KEY);
  });

  test('follows redirects, and keeps credentials from another host', async (t) => {
    const web = await webServer(t, answer);
    const other = await webServer(t, answer, { host: '127.0.0.2' });
    const loop = await webServer(t, (_request, response) =>
      response.writeHead(302, { location: '/' }).end(),
    );
    const post = (url) => ({
      url,
      method: 'POST',
      body: 'b',
      headers: [{ name: 'Authorization', value: 'key' }],
    });
    const { set } = await startAgent(
      t,
      httpTasks({
        seeOther: post(`${web.url}/303?/200`),
        moved: post(`${web.url}/307?${other.url}/201`),
        loop: { url: loop.url },
      }),
    );
    expect(await set.ended()).toEqual({
      seeOther: succeeded('{"said":200}'),
      moved: succeeded('{"said":201}'),
      loop: failed('stopped after 10 redirects'),
    });
    const gist = ({ method, body, headers }) => [method, body, headers.authorization];
    expect(gist(web.requests.find(({ url }) => url === '/200'))).toEqual(['GET', '', ['key']]);
    expect(gist(other.requests[0])).toEqual(['POST', 'b', undefined]);
  });

  test.for(['SSL_CERT_FILE', 'SSL_CERT_DIR'])(
    'trusts %s, and goes through the proxy',
    async (variable, t) => {
      needsLab(t);
      const [known, unknown] = [await selfSigned(t, NODE_IP), await selfSigned(t, NODE_IP)];
      const trusted = await webServer(t, answer, { host: NODE_IP, tls: known.tls });
      const untrusted = await webServer(t, answer, { host: NODE_IP, tls: unknown.tls });
      const plain = await webServer(t, answer, { host: NODE_IP });
      const isFile = variable === 'SSL_CERT_FILE';
      // Loopback is never proxied, so the servers are on the lab's bridge.
      const proxy = await proxyServer(t, trusted.url, untrusted.url);
      const { set } = await startAgent(
        t,
        httpTasks({
          trusted: { url: `${trusted.url}/200`, headers: [{ name: 'Host', value: 'virtual' }] },
          skipped: { url: `${untrusted.url}/200`, insecureSkipVerify: true },
          plain: { url: `${plain.url}/200` },
        }),
        {
          [variable]: isFile ? known.file : known.folder,
          HTTPS_PROXY: proxy.url,
          http_proxy: proxy.url,
          NO_PROXY: SERVICE_CIDR,
        },
      );
      expect(await set.ended()).toEqual({
        trusted: succeeded('{"said":200}'),
        skipped: succeeded('{"said":200}'),
        plain: succeeded('from the proxy'),
      });
      await set.add(httpTasks({ checked: { url: `${untrusted.url}/200` } }));
      expect((await set.ended(['checked'])).checked).toEqual(failed('self-signed certificate'));
      // As in Argo, the task that skips the check goes direct.
      expect(proxy.tunnels).toEqual([trusted, untrusted].map(({ url }) => new URL(url).host));
    },
  );

  test('trusts the certificates that the controller mounts', async (t) => {
    const { folder, tls } = await selfSigned(t, '127.0.0.1');
    const web = await webServer(t, answer, { tls });
    const { set, root } = await startAgent(t, {});
    cpSync(folder, join(root, 'etc/ssl/certs/ca-certificates'), { recursive: true });
    await set.add(httpTasks({ own: { url: `${web.url}/200` } }));
    expect(await set.ended(['own'])).toEqual({ own: succeeded('{"said":200}') });
  });

  test('drops a task that the controller has ended, which frees its worker', async (t) => {
    const web = await webServer(t, answer);
    const { set } = await startAgent(t, httpTasks({ hung: { url: `${web.url}/hang` } }), {
      ARGO_AGENT_TASK_WORKERS: '1',
    });
    await eventually('the request', () => web.count('/hang'));
    await set.add(httpTasks({ next: { url: `${web.url}/200` } }));
    await set.remove('hung');
    expect(Object.keys(await set.ended(['next']))).toEqual(['next']);
  });

  test('reports what it has when it is stopped, and the next agent repeats none of it', async (t) => {
    const web = await webServer(t, answer);
    const { set, agent, start } = await startAgent(
      t,
      httpTasks({ first: { url: `${web.url}/200` } }),
      { ARGO_AGENT_PATCH_RATE: '1h' },
    );
    await set.ended();
    await set.add(httpTasks({ second: { url: `${web.url}/201` } }));
    await agent.printed('nodeID=second');
    agent.kill('SIGTERM');
    expect([await agent.exited, Object.keys(await set.nodes())]).toEqual([
      143,
      ['first', 'second'],
    ]);
    await set.add(httpTasks({ third: { url: `${web.url}/202` } }));
    start();
    await set.ended(['third']);
    expect(web.requests.map(({ url }) => url)).toEqual(['/200', '/201', '/202']);
  });

  test('asks each plugin in turn, with its own token', async (t) => {
    const absent = await webServer(t, (_request, response) => response.writeHead(404).end());
    const replies = {
      job: [
        [503],
        [200, { node: { phase: 'Running', message: 'soon' }, requeue: '100ms' }],
        [200, { node: {}, requeue: '1ms' }],
        [200, { node: { phase: 'Succeeded', outputs: { result: 'r' } }, requeue: '1ms' }],
      ],
      foreign: [[200, {}]],
      broken: [[500, 'oops']],
      mistyped: [[200, { node: { phase: 'Succeeded', outputs: { result: 1 } } }]],
      silent: [[200, { node: {} }]],
    };
    const plugin = await webServer(t, ({ body }, response) => {
      const [status, reply] = replies[Object.keys(JSON.parse(body).template.plugin)[0]].shift();
      response.writeHead(status).end(JSON.stringify(reply));
    });
    const { set, root, space } = await startAgent(
      t,
      Object.fromEntries(
        Object.keys(replies).map((id) => [id, { name: id, plugin: { [id]: { n: 1 } } }]),
      ),
      {
        ARGO_PLUGIN_NAMES: '["absent","mine"]',
        ARGO_PLUGIN_ADDRESSES: JSON.stringify([absent.url, `http://localhost:${plugin.port}`]),
        ARGO_AGENT_TASK_WORKERS: '1',
      },
    );
    expect(await set.ended()).toEqual({
      job: succeeded('r'),
      foreign: failed('no plugin executed the template'),
      broken: failed('500 Internal Server Error: "oops"'),
      mistyped: failed('outputs.result must be a string'),
      silent: failed('has no phase'),
    });
    const file = join(root, 'var/run/argo/mine/token');
    const token = readFileSync(file, 'utf8');
    expect([
      token.length,
      statSync(file).mode & 0o777,
      statSync(join(file, '..')).mode & 0o777,
    ]).toEqual([32, 0o440, 0o770]);
    expect(absent.requests.map(({ headers }) => headers.authorization[0].includes(token))).toEqual([
      false,
    ]);
    const { url, headers, body } = plugin.requests.find((seen) => seen.body.includes('"job"'));
    expect([url, headers.authorization, JSON.parse(body)]).toEqual([
      '/api/v1/template.execute',
      [`Bearer ${token}`],
      {
        workflow: { metadata: { name: 'flow', namespace: space.name, uid: 'uid' } },
        template: { name: 'job', plugin: { job: { n: 1 } } },
      },
    ]);
  });

  test('fails only the oversized tasks, within the limits of its pod', async (t) => {
    const space = await testNamespace(t, AGENT_RULES);
    const web = await webServer(t, answer, { host: NODE_IP });
    const sized = (bytes, kind = 'bytes') => ({ url: `${web.url}/${kind}/${bytes}` });
    const many = (prefix, count, ...size) =>
      Object.fromEntries(
        Array.from({ length: count }, (_item, index) => [prefix + index, sized(...size)]),
      );
    const others = httpTasks({
      ...many('small', 20, 10),
      ...many('flood', 4, 4e6),
      ...many('overApi', 16, 3e6, 'zeros'),
      overEtcd: sized(2.5e6),
    });
    const set = await taskSet(space, { ...others, ...httpTasks(many('large', 2, 9e5)) });
    const pod = followPod(space, await request('POST', `${space.core}/pods`, agentPod()));

    // The two large results don't fit together, so one must wait until the other is taken away.
    const taken = {};
    while (Object.keys(taken).length < 2) {
      const nodes = await set.until('a large result', (found) => found.large0 || found.large1);
      const id = nodes.large0 ? 'large0' : 'large1';
      taken[id] = nodes[id].outputs?.result.length;
      await set.remove(id);
    }
    expect(taken).toEqual({ large0: 9e5, large1: 9e5 });
    for (const [id, node] of Object.entries(await set.ended(Object.keys(others)))) {
      if (id.startsWith('over'))
        expect(node).toEqual({
          phase: 'Error',
          message: expect.stringContaining('when patching its result'),
        });
      else
        expect(node).toEqual(
          id.startsWith('small') ? succeeded('x'.repeat(10)) : failed('too large for a result'),
        );
    }
    await set.complete();
    expect([(await pod.ended()).phase, (await pod.status('main')).restartCount]).toEqual([
      'Succeeded',
      0,
    ]);
  });
});

/** With the limits and the security context that the controller gives it. Nothing is mounted at /tmp. */
function agentPod() {
  const container = (name) => ({
    name,
    image: IMAGE,
    imagePullPolicy: 'Never',
    command: ['argoexec', 'agent', name, '--loglevel', 'info'],
    env: Object.entries({
      ARGO_WORKFLOW_NAME: 'flow',
      ARGO_AGENT_PATCH_RATE: '2s',
      ARGO_PLUGIN_NAMES: 'null',
      ARGO_PLUGIN_ADDRESSES: 'null',
    }).map(([key, value]) => ({ name: key, value })),
    resources: { requests: { cpu: '10m', memory: '64M' }, limits: { cpu: '100m', memory: '256M' } },
    securityContext: {
      runAsUser: 8737,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    volumeMounts: [{ name: 'shared', mountPath: '/var/run/argo' }],
  });
  return {
    metadata: { name: 'flow-agent', annotations: { 'workflows.argoproj.io/node-id': 'none' } },
    spec: {
      restartPolicy: 'OnFailure',
      initContainers: [container('init')],
      containers: [container('main')],
      volumes: [{ name: 'shared', emptyDir: {} }],
    },
  };
}
