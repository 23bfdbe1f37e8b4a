import { createServer, createSecureServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { listen } from '../../support/listen.ts';
import { certificateChain } from '../../support/net.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { serve, tunnelProxy } from '../../support/stores/proxy.ts';
import { isComplete } from '../../support/task-result.ts';

const [TRACE, POD_SPAN] = ['50c119cd76e40b31a1a48bb392a3ef5a', 'c1499c465efde75f'];
const CONTEXT = {
  TRACEPARENT: `00-${TRACE}-${POD_SPAN}-01`,
  TRACESTATE: 'workflow=space/flow',
  ARGO_INCLUDE_SCRIPT_OUTPUT: 'true',
};

/** The length-delimited fields of a Protocol Buffers message that have this number. */
function fields(bytes, number) {
  const found = [];
  let at = 0;
  const varint = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (bytes[at++] < 128) return value;
    }
  };
  while (at < bytes.length) {
    const tag = varint();
    const size = { 1: 8, 5: 4 }[tag & 7] ?? varint() * Number((tag & 7) === 2);
    if (tag >> 3 === number) found.push(bytes.subarray(at, at + size));
    at += size;
  }
  return found;
}

function attributesOf(message, number) {
  return Object.fromEntries(
    fields(message, number).map((pair) => [
      String(fields(pair, 1)),
      String(fields(fields(pair, 2)[0], 1)),
    ]),
  );
}

async function collector(t, protocol, tls) {
  const [spans, tokens] = [[], []];
  const take = (message) => {
    for (const resource of fields(message, 1)) {
      for (const span of fields(resource, 2).flatMap((scope) => fields(scope, 2))) {
        const [trace, id, parent] = [1, 2, 4].map((number) =>
          fields(span, number)[0]?.toString('hex'),
        );
        const service = attributesOf(fields(resource, 1)[0], 1)['service.name'];
        spans.push({
          trace,
          id,
          parent,
          service,
          name: String(fields(span, 5)),
          attributes: attributesOf(span, 9),
        });
      }
    }
  };
  const answer = async (request, response) => {
    const body = await buffer(request);
    tokens.push(request.headers.authorization);
    if (protocol !== 'grpc') return void response.end(take(body));
    take(body.subarray(5));
    response.setHeader('content-type', 'application/grpc');
    response.addTrailers({ 'grpc-status': '0' });
    response.end(Buffer.alloc(5));
  };
  if (protocol !== 'grpc')
    return { spans, tokens, endpoint: (await serve(t, answer, { tls })).url };
  const port = await listen(t, tls ? createSecureServer(tls, answer) : createServer(answer));
  return { spans, tokens, endpoint: `${tls ? 'https' : 'http'}://localhost:${port}` };
}

/** `env` reaches only the executor's containers, as `executor.env` does. */
async function runTraced(t, template, env) {
  const pod = await scratchPod(t, template, { init: false, env: CONTEXT });
  expect(await pod.init({ env }).exited).toBe(0);
  const wait = pod.wait({ env });
  await pod.reported();
  const main = await pod.sh('echo $TRACEPARENT | tee out').ended;
  return { pod, main, wait: await wait.ended };
}

describe.concurrent('tracing', () => {
  test.for(['grpc', 'http/protobuf'])(
    "exports the pod's spans over %s, nested as Argo's own are",
    async (protocol, t) => {
      const { spans, endpoint } = await collector(t, protocol);
      const { url: store } = await serve(t, (request, response) =>
        request.resume().on('end', () => response.end()),
      );
      const template = {
        inputs: { artifacts: [{ name: 'in', path: '/in', raw: { data: 'text' } }] },
        outputs: { artifacts: [{ name: 'out', path: 'out', http: { url: `${store}/out.tgz` } }] },
      };
      const { main, wait } = await runTraced(t, template, {
        OTEL_EXPORTER_OTLP_ENDPOINT: endpoint,
        OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      });
      expect(wait).toMatchObject({ code: 0, stderr: expect.not.stringContaining('WARN') });

      const nameOf = (id) => spans.find((span) => span.id === id)?.name ?? id;
      expect(Object.fromEntries(spans.map(({ name, parent }) => [name, nameOf(parent)]))).toEqual({
        runInitContainer: POD_SPAN,
        stageFiles: 'runInitContainer',
        loadArtifacts: 'runInitContainer',
        loadArtifact: 'loadArtifacts',
        runMainContainer: POD_SPAN,
        runWaitContainer: POD_SPAN,
        createTaskResult: 'runWaitContainer',
        waitWorkload: 'runWaitContainer',
        captureScriptResult: 'runWaitContainer',
        saveArtifacts: 'runWaitContainer',
        saveArtifact: 'saveArtifacts',
        archiveArtifact: 'saveArtifact',
        saveLogs: 'runWaitContainer',
        patchTaskResult: 'runWaitContainer',
        patchTaskResultLabels: 'runWaitContainer',
      });
      expect(new Set(spans.map(({ trace, service }) => `${trace} ${service}`))).toEqual(
        new Set([`${TRACE} argoexec`]),
      );
      const byName = (name) => spans.find((span) => span.name === name);
      expect(byName('runWaitContainer').attributes).toEqual({ name: 'flow', namespace: 'space' });
      expect(main.stdout).toBe(`00-${TRACE}-${byName('runMainContainer').id}-01\n`);
    },
  );

  test.for(['grpc', 'http/protobuf'])(
    'goes through HTTPS_PROXY over %s, with headers and an intermediate CA',
    async (protocol, t) => {
      const { tls, intermediate } = certificateChain(t, 'DNS:collector.test');
      const { spans, endpoint, tokens } = await collector(t, protocol, tls);
      const proxy = await tunnelProxy(t, Number(new URL(endpoint).port));
      await runTraced(
        t,
        {},
        {
          OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector.test:4317',
          OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
          OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Basic%20YQ==',
          HTTPS_PROXY: proxy.url,
          SSL_CERT_FILE: intermediate.file,
        },
      );
      expect(spans.map(({ name }) => name)).toContain('runWaitContainer');
      expect(tokens).toEqual(['Basic YQ==']);
    },
  );

  test('leaves no trace when no endpoint is set', async (t) => {
    const { pod, main } = await runTraced(t, {}, {});
    expect([main.stdout, pod.has('var/run/argo/spans')]).toEqual([
      `${CONTEXT.TRACEPARENT}\n`,
      false,
    ]);
  });

  test("doesn't fail a step when the collector hangs", async (t) => {
    const { url: endpoint } = await serve(t);
    const { pod, wait } = await runTraced(
      t,
      {},
      { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf' },
    );
    expect([wait.code, isComplete(pod.api.stored)]).toEqual([0, true]);
    expect(wait.stderr).toContain('failed to export the trace');
  });
});
