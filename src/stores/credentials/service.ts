import { messageOf } from '../../base/errors.ts';
import { retry } from '../../base/retry.ts';
import type { Client, Reply } from '../../net/client.ts';
import { payloadOf } from '../../net/message.ts';
import { NetworkError } from '../../net/network-error.ts';
import { sendFollowing } from '../../net/redirects.ts';
import { isTransient } from '../../net/transient.ts';
import type { TlsSettings } from '../../net/trust.ts';
import { settingsOf } from '../settings.ts';
import type { StoreContext } from '../store.ts';
import { createClient } from '../wire.ts';
import { BRIEF_RETRY_MS } from './renewable.ts';

/** A request to a service that gives out credentials. */
export interface Call {
  method: string;
  url: URL;
  headers?: Record<string, string>;
  body?: string | undefined;
  /** For a metadata service, which would give a proxy its own identity. */
  isDirect?: boolean;
  /** Nothing says that the service exists, so it has only this long to answer. */
  probeMs?: number | undefined;
}

export interface Answer {
  reply: Reply;
  text: string;
}

export type Ask = (call: Call) => Promise<Answer>;

/** A failure that is usually a mistake in the setup, but at times lasts only for a moment. */
export class LikelyFinalError extends Error {}

export const PROBE_MS = 5000;
export const FORM_TYPE = 'application/x-www-form-urlencoded';
const LONGEST_ANSWER = 2 ** 20;
const LONGEST_MESSAGE = 1000;

/** Makes single calls. Their bodies hold credentials, so no redirect may leave the origin. */
export function createAsk(context: StoreContext, tls: TlsSettings = {}): Ask {
  const usual = createClient(context, tls);
  const direct = createClient(context, tls, { proxy: '' });
  return (call) => askWith(call.isDirect ? direct : usual, call);
}

async function askWith(client: Client, { body, probeMs, ...call }: Call): Promise<Answer> {
  const payload = body === undefined ? undefined : payloadOf(body);
  try {
    const request = { ...call, payload, limitMs: probeMs };
    const reply = await sendFollowing(client, request, { staysInOrigin: true });
    return { reply, text: await reply.text(LONGEST_ANSWER) };
  } catch (error) {
    if (probeMs === undefined || !(error instanceof NetworkError)) throw error;
    throw new LikelyFinalError(`found no metadata service: ${error.message}`, { cause: error });
  }
}

/**
 * Runs `fetch`, and words its failure. A transient one is left for the transfer to retry. None is a
 * StoreError, in which a token service's 404 would read as "no such object".
 */
export async function obtain<T>(
  { vendor, hint }: { vendor: string; hint: string },
  context: StoreContext,
  fetch: () => Promise<T>,
): Promise<T> {
  const briefMs = Math.min(BRIEF_RETRY_MS, settingsOf(context).retryMs);
  const patienceMs = (error: unknown): number => (error instanceof LikelyFinalError ? briefMs : 0);
  try {
    return await retry({ patienceMs, signal: context.signal }, fetch);
  } catch (cause) {
    context.signal.throwIfAborted();
    const reason = messageOf(cause).replace(/\s+/g, ' ').trim().slice(0, LONGEST_MESSAGE);
    const text = `failed to get ${vendor} credentials: ${reason}`;
    if (!isTransient(cause)) throw new Error(`${text} (${hint})`, { cause });
    const retryAfterMs = cause instanceof Error && 'retryAfterMs' in cause ? cause.retryAfterMs : 0;
    throw Object.assign(new NetworkError(text, true, cause), { retryAfterMs });
  }
}
