import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, isPresent, itemsOf, numberOf, textOf } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import { countdown } from '../../base/timers.ts';
import type { Api } from '../../kube/api.ts';
import { withRetries } from '../../kube/retry.ts';
import { Client } from '../../net/client.ts';
import { userHeaders } from '../../net/headers.ts';
import type { Request } from '../../net/message.ts';
import { isSuccess, payloadOf } from '../../net/message.ts';
import type { NetworkSettings } from '../../net/settings.ts';
import { parseHttpUrl, requestTarget } from '../../net/url.ts';
import { fetchWhole } from './fetch.ts';
import type { NodeResult } from './node-result.ts';

export interface HttpContext {
  api: Api;
  network: NetworkSettings;
  log: Log;
}

const SECRET_RETRY_MS = 60_000;

/** Sends an HTTP template's request once, and judges the response. */
export async function runHttp(
  context: HttpContext,
  http: Json,
  cancel: AbortSignal,
): Promise<NodeResult> {
  const condition = textOf(field(http, 'successCondition'));
  // A condition that can never be judged must not cost a request, which may have effects.
  const meets =
    condition === ''
      ? undefined
      : (await import('./success-condition.ts')).compileCondition(condition, http);
  const { request, secretHeaders } = await readRequest(context, http, cancel);
  const seconds = field(http, 'timeoutSeconds');
  using timeout = isPresent(seconds) ? countdown(numberOf(seconds) * 1000) : undefined;
  const signal = timeout ? AbortSignal.any([cancel, timeout.signal]) : cancel;
  const isInsecure = flagOf(field(http, 'insecureSkipVerify'));
  // Argo's agent knows no proxy when it skips the check.
  const client = new Client({
    ...context,
    tls: { isInsecure },
    prefersDirect: isInsecure,
    stallMs: Infinity,
  });
  const response = await fetchWhole(client, { ...request, signal }, secretHeaders);

  const outputs = { result: response.body };
  if (meets ? await meets(response, cancel) : isSuccess(response)) {
    return { phase: 'Succeeded', outputs };
  }
  const message = meets
    ? `successCondition '${condition}' evaluated false`
    : `received non-2xx response code: ${response.status}`;
  return { phase: 'Failed', message, outputs };
}

async function readRequest(
  context: HttpContext,
  http: Json,
  signal: AbortSignal,
): Promise<{ request: Request; secretHeaders: string[] }> {
  const address = textOf(field(http, 'url'));
  const [url, path] = [parseHttpUrl('http.url', address), requestTarget(address)];
  const headers: [string, string][] = [];
  const secretHeaders: string[] = [];
  for (const header of itemsOf(field(http, 'headers'))) {
    const secret = field(field(header, 'valueFrom'), 'secretKeyRef');
    const value = isPresent(secret)
      ? await readSecret(context, secret, signal)
      : textOf(field(header, 'value'));
    const name = textOf(field(header, 'name'));
    headers.push([name, value]);
    if (isPresent(secret)) secretHeaders.push(name);
  }
  const bodyFrom = field(http, 'bodyFrom');
  const body = isPresent(bodyFrom)
    ? Buffer.from(textOf(field(bodyFrom, 'bytes')), 'base64')
    : Buffer.from(textOf(field(http, 'body')));
  const method = textOf(field(http, 'method')).toUpperCase() || 'GET';
  const payload = body.length > 0 ? payloadOf(body) : undefined;
  return { request: { method, url, path, headers: userHeaders(headers), payload }, secretHeaders };
}

async function readSecret(
  { api, log }: HttpContext,
  reference: Json,
  signal: AbortSignal,
): Promise<string> {
  const name = textOf(field(reference, 'name'));
  const key = textOf(field(reference, 'key'));
  const giveUpAt = performance.now() + SECRET_RETRY_MS;
  const secret = await withRetries(
    { giveUpAt: () => giveUpAt, log, signal, doing: `read the secret ${name}` },
    () => api.request('GET', `${api.corePath('secrets')}/${encodeURIComponent(name)}`),
  ).catch((error: unknown) => {
    throw new Error(`failed to read a header's secret: ${messageOf(error)}`, { cause: error });
  });
  const value = field(field(secret, 'data'), key);
  if (!isPresent(value)) throw new Error(`secret '${name}' does not have the key '${key}'`);
  return Buffer.from(textOf(value), 'base64').toString();
}
