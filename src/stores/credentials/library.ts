import { AsyncLocalStorage } from 'node:async_hooks';
import { isSuccess } from '../../net/message.ts';
import { isTransient } from '../../net/transient.ts';
import { refusalOf } from './answers.ts';
import type { Answer, Ask, Call } from './service.ts';
import { LikelyFinalError, PROBE_MS } from './service.ts';

/** Where a vendor's chain looks last, on any cloud or none. */
const METADATA_HOSTS = ['169.254.169.254', '100.100.100.200'];
/** With these Azure's metadata service says that it is being updated. */
const UPDATING = [404, 410];

/** The libraries keep the first transport that they are given, so it must find its caller by itself. */
const running = new AsyncLocalStorage<{ ask: Ask; failures: unknown[] }>();

/**
 * Runs a vendor's library, whose transport is `askForLibrary`. A library wraps our errors in its
 * own, so those that call for a retry are noted on the way.
 */
export async function withLibrary<T>(ask: Ask, work: () => Promise<T>): Promise<T> {
  const failures: unknown[] = [];
  try {
    return await running.run({ ask, failures }, work);
  } catch (error) {
    const [first] = failures;
    throw failures.find(isTransient) ?? (first instanceof LikelyFinalError ? first : error);
  }
}

/** These libraries use plain HTTP only for metadata services and local agents. */
export async function askForLibrary(call: Call): Promise<Answer> {
  const caller = running.getStore();
  if (!caller) throw new Error('a library asked for credentials by itself');
  const probeMs = METADATA_HOSTS.includes(call.url.hostname) ? PROBE_MS : undefined;
  try {
    const answer = await caller.ask({ ...call, probeMs, isDirect: call.url.protocol === 'http:' });
    if (isSuccess(answer.reply)) return answer;
    const refusal = refusalOf(answer);
    const isUpdating = call.headers?.metadata !== undefined && UPDATING.includes(refusal.status);
    caller.failures.push(isUpdating ? new LikelyFinalError(refusal.message) : refusal);
    return answer;
  } catch (error) {
    caller.failures.push(error);
    throw error;
  }
}

/** An answer's headers, each as one text. */
export function flatHeaders({ reply }: Answer): Record<string, string> {
  return Object.fromEntries(Object.keys(reply.headers()).map((name) => [name, reply.header(name)]));
}
