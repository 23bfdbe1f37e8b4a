import { parseDuration } from '../../base/duration.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, parseJson, textOf } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import { retry } from '../../base/retry.ts';
import { countdown } from '../../base/timers.ts';
import { Client } from '../../net/client.ts';
import { payloadOf } from '../../net/message.ts';
import type { NetworkSettings } from '../../net/settings.ts';
import { HttpError, isTransient } from '../../net/transient.ts';
import type { Fetched } from './fetch.ts';
import { fetchWhole } from './fetch.ts';
import type { NodeResult, Outcome } from './node-result.ts';

export interface Plugin {
  name: string;
  address: string;
  token: string;
  /** False once it has answered 404. */
  executesTemplates: boolean;
}

const CALL_LIMIT_MS = 30_000;
/** Plugins start alongside the agent, so early refusals are normal. */
const PATIENCE_MS = 20_000;
/** Upstream makes this many, however long each takes. */
const LEAST_CALLS = 5;
/** Upstream retries any refusal that quotes one of these. */
const NETWORK_FAULT =
  /connection (refused|timed out|reset by peer|lost)|i\/o timeout|TLS handshake timeout/;
const LONGEST_MESSAGE = 4096;

/** Asks each plugin in turn, until one answers with a node. */
export async function runPlugins(
  { plugins, network, log }: { plugins: Plugin[]; network: NetworkSettings; log: Log },
  call: object,
  signal: AbortSignal,
): Promise<Outcome> {
  const client = new Client({ network, log, proxy: '' });
  const body = JSON.stringify(call);
  for (const plugin of plugins) {
    if (!plugin.executesTemplates) continue;
    const response = await retry({ patienceMs: newPatience(), signal }, () =>
      ask(client, plugin, body, signal),
    );
    if (response.status === 404) {
      plugin.executesTemplates = false;
      continue;
    }
    const reply = parseJson(`the reply of the plugin ${plugin.name}`, response.body);
    if (isPresent(field(reply, 'node'))) return readOutcome(reply);
  }
  throw new Error('no plugin executed the template');
}

function newPatience(): (error: unknown) => number {
  let failures = 0;
  return (error) => {
    // With a 503 a plugin asks for another call.
    const isRetried =
      error instanceof HttpError
        ? error.status === 503 || NETWORK_FAULT.test(error.message)
        : isTransient(error);
    if (!isRetried) return 0;
    return ++failures < LEAST_CALLS ? Infinity : PATIENCE_MS;
  };
}

async function ask(
  client: Client,
  { address, token }: Plugin,
  body: string,
  signal: AbortSignal,
): Promise<Fetched> {
  using limit = countdown(CALL_LIMIT_MS);
  const response = await fetchWhole(client, {
    method: 'POST',
    url: new URL(`${address}/api/v1/template.execute`),
    headers: { 'Content-Type': 'application/json', Authorization: `Bearer ${token}` },
    payload: payloadOf(body),
    signal: AbortSignal.any([signal, limit.signal]),
  });
  const { status, statusText } = response;
  if (status === 200 || status === 404) return response;
  throw new HttpError(
    status,
    `${status} ${statusText}: ${response.body.slice(0, LONGEST_MESSAGE)}`,
  );
}

function readOutcome(reply: Json): Outcome {
  const node = field(reply, 'node');
  const phase = textOf(field(node, 'phase'));
  const requeue = field(reply, 'requeue');
  const isRequeued = phase !== 'Succeeded' && textOf(requeue) !== '';
  const requeueMs = isRequeued ? parseDuration(requeue.at, textOf(requeue)) : 0;
  if (phase === '' && requeueMs === 0)
    throw new Error(`${node.at} has no phase, and there is no requeue`);
  if (phase === '') return { result: undefined, requeueMs };
  const result: NodeResult = {
    phase,
    message: textOf(field(node, 'message')) || undefined,
    outputs: readOutputs(field(node, 'outputs')),
  };
  return { result, requeueMs };
}

/** The usual CRD takes any value, but the controller can't decode a task set with one of the wrong type. */
function readOutputs(outputs: Json): unknown {
  for (const name of ['result', 'exitCode']) textOf(field(outputs, name));
  for (const list of ['parameters', 'artifacts']) {
    for (const item of itemsOf(field(outputs, list))) textOf(field(item, 'name'));
  }
  return outputs.value;
}
