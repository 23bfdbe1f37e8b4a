import { once } from 'node:events';
import { afterEach, expect, test, vi } from 'vitest';
import {
  downloadBytes,
  fetchText,
  MIB,
  noise,
  storePod,
  sumOf,
} from '../../support/stores/context.ts';
import { serve } from '../../support/stores/proxy.ts';

afterEach(() => vi.useRealTimers());

test.for(['http', 'artifactory'])(
  '%s waits for a first byte that takes ten minutes',
  async (type, t) => {
    const { server, url } = await serve(t);
    const pod = storePod(t, { ARGOEXEC_STORE_RETRY_TIMEOUT: '0s' });
    const key = pod.secret('key', 'key');
    const store = await pod.open({
      [type]: {
        url: `${url}/a`,
        ...(type === 'artifactory' && { usernameSecret: key, passwordSecret: key }),
      },
    });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const loading = fetchText(store, '/a');
    const [, response] = await once(server, 'request');
    vi.advanceTimersByTime(600_000);
    vi.useRealTimers();
    response.setHeader('x-large', 'x'.repeat(20_000)).end('late');
    expect(await loading).toBe('late');
  },
);

test.for([4, 12])('a single-use URL gets one GET for %i MiB', async (size, t) => {
  const bytes = noise(size * MIB);
  let requests = 0;
  const { url } = await serve(t, (_request, response) => {
    if (++requests > 1) return response.writeHead(410).end();
    const headers = { 'accept-ranges': 'bytes', etag: '"a"', 'content-length': bytes.length };
    response.writeHead(200, headers).end(bytes);
  });
  const store = await storePod(t).open({ http: { url: `${url}/a` } });
  expect([sumOf(await downloadBytes(t, store, '/a')), requests]).toEqual([sumOf(bytes), 1]);
});
