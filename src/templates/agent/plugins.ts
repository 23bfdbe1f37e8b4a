import { setTimeout as sleep } from 'node:timers/promises';
import { parseDuration } from '../../base/duration.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, parseJson, textOf } from '../../base/json.ts';
import { countdown } from '../../base/timers.ts';
import { NetworkError } from '../../net/network-error.ts';
import type { Fetched } from './fetch-once.ts';
import { fetchOnce } from './fetch-once.ts';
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
const PAUSES_MS = [1000, 2000, 4000, 8000];
const LONGEST_MESSAGE = 4096;

/** Asks each plugin in turn, until one answers with a node. */
export async function runPlugins(
  plugins: Plugin[],
  call: object,
  signal: AbortSignal,
): Promise<Outcome> {
  const body = Buffer.from(JSON.stringify(call));
  for (const plugin of plugins) {
    if (!plugin.executesTemplates) continue;
    const response = await askPatiently(plugin, body, signal);
    if (response.status === 404) {
      plugin.executesTemplates = false;
      continue;
    }
    if (response.status !== 200) {
      throw new Error(
        `${response.status} ${response.statusText}: ${response.body.slice(0, LONGEST_MESSAGE)}`,
      );
    }
    const reply = parseJson(`the reply of the plugin ${plugin.name}`, response.body);
    if (isPresent(field(reply, 'node'))) return readOutcome(reply);
  }
  throw new Error('no plugin executed the template');
}

async function askPatiently(plugin: Plugin, body: Buffer, signal: AbortSignal): Promise<Fetched> {
  for (const pause of PAUSES_MS) {
    try {
      const response = await ask(plugin, body, signal);
      if (response.status !== 503) return response;
    } catch (error) {
      if (!(error instanceof NetworkError && error.isTransient)) throw error;
    }
    await sleep(pause, undefined, { signal });
  }
  return ask(plugin, body, signal);
}

async function ask(
  { address, token }: Plugin,
  body: Buffer,
  cancel: AbortSignal,
): Promise<Fetched> {
  using limit = countdown(CALL_LIMIT_MS);
  const options = {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', Authorization: `Bearer ${token}` },
    signal: AbortSignal.any([cancel, limit.signal]),
  };
  return await fetchOnce(new URL(`${address}/api/v1/template.execute`), options, body);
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
