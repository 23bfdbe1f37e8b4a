// Just enough of an API server to hold task results, for tests that inject faults or need no root.
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { installedTls } from './installed-tls.ts';
import { listen, shut } from './listen.ts';

export async function fakeApi(t) {
  let version = 0;
  const api = {
    token: 'first-token',
    stored: undefined,
    requests: [],
    /** Set this to answer in the server's place: `({ method, body }, response) => true`. */
    fault: undefined,
    /** Applies a request, as if it had just arrived. */
    apply({ method, body }) {
      if (method === 'POST' && api.stored) return [409, { message: 'already exists' }];
      if (method === 'PATCH' && !api.stored) return [404, { message: 'not found' }];
      const expected = body.metadata?.resourceVersion;
      if (expected && expected !== api.stored.metadata.resourceVersion)
        return [409, { message: 'modified' }];
      api.stored = merge(merge(api.stored, body), {
        metadata: { resourceVersion: String(++version) },
      });
      return [method === 'POST' ? 201 : 200, api.stored];
    },
  };
  const server = createServer(installedTls(), async (request, response) => {
    const { method, url, headers } = request;
    const seen = {
      method,
      url,
      headers,
      body: await json(request).catch(() => ({})),
      at: performance.now(),
    };
    api.requests.push(seen);
    if (await api.fault?.(seen, response)) return;
    if (headers.authorization !== `Bearer ${api.token}`) refuse(response, 401, 'Unauthorized');
    else answer(response, ...api.apply(seen));
  });
  api.port = await listen(t, server);
  api.close = () => shut(server);
  return api;
}

export function refuse(response, status, message, headers) {
  answer(response, status, { kind: 'Status', message }, headers);
  return true;
}

function answer(response, status, body, headers) {
  response
    .writeHead(status, { 'content-type': 'application/json', ...headers })
    .end(JSON.stringify(body));
}

export function merge(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete merged[name];
    else merged[name] = merge(merged[name], value);
  }
  return merged;
}
