import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { retry } from '../base/retry.ts';
import { Client } from '../net/client.ts';
import { userHeaders } from '../net/headers.ts';
import { isSuccess, payloadOf } from '../net/message.ts';
import { sendFollowing } from '../net/redirects.ts';
import { readProxiesAndRoots } from '../net/settings.ts';
import { HttpError, isTransient, retryAfterMs } from '../net/transient.ts';
import { certificatesIn } from '../net/trust.ts';
import { parseHttpUrl } from '../net/url.ts';
import type { Send } from './otlp.ts';
import { parsePairs } from './otlp.ts';

const RETRY_MS = 2000;

/** The library's own transport knows no proxy. */
export const send: Send = async (spans, env, log) => {
  const setting = (name: string): string =>
    (env(`OTEL_EXPORTER_OTLP_TRACES_${name}`) || env(`OTEL_EXPORTER_OTLP_${name}`)).trim();
  const pem = (name: string): string | undefined =>
    setting(name) ? readFileSync(setting(name), 'utf8') : undefined;
  const url = parseHttpUrl('OTEL_EXPORTER_OTLP_ENDPOINT', setting('ENDPOINT'));
  if (env('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') === '')
    url.pathname = url.pathname.replace(/\/?$/, '/v1/traces');
  const extraCa = certificatesIn(pem('CERTIFICATE') ?? '');
  const tls = { extraCa, cert: pem('CLIENT_CERTIFICATE'), key: pem('CLIENT_KEY') };
  const client = new Client({ network: readProxiesAndRoots(env), log, tls });

  const own = userHeaders(parsePairs(setting('HEADERS')));
  const message = Buffer.from(ProtobufTraceSerializer.serializeRequest(spans) ?? []);
  const packs = setting('COMPRESSION') === 'gzip';
  const headers = {
    ...own,
    'Content-Type': 'application/x-protobuf',
    ...(packs && { 'Content-Encoding': 'gzip' }),
  };
  const payload = payloadOf(packs ? gzipSync(message) : message);
  const following = { isUpload: true, secretHeaders: Object.keys(own) };
  await retry({ patienceMs: (error) => (isTransient(error) ? RETRY_MS : 0) }, async () => {
    const reply = await sendFollowing(client, { method: 'POST', url, headers, payload }, following);
    reply.discard();
    if (isSuccess(reply)) return;
    const pause = retryAfterMs(reply.header('retry-after'));
    throw new HttpError(reply.status, `the collector answered ${reply.status}`, pause);
  });
};
