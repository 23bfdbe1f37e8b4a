import { dirname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { eventually } from './process.ts';
import { keysUnder } from './stores/context.ts';

/** `{ 'ckpt.when': 'success' }` as a template's annotations. */
export function annotated(options) {
  const entries = Object.entries(options).map(([key, value]) => [`argoexec-ts/${key}`, value]);
  return { metadata: { annotations: Object.fromEntries(entries) } };
}

/** The variable that the controller gives the pod of a node of the workflow `flow`. */
export function asNode(name) {
  const step = (hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0;
  return { ARGO_NODE_ID: `flow-${Buffer.from(name).reduce(step, 0x811c9dc5)}` };
}

/** Of all steps that use a pod's bucket, claims too. */
export function checkpointKeys(pod, folder = 'step/argoexec-checkpoints') {
  return keysUnder(pod.store, folder);
}

/** The files of each manifest in a pod's bucket, the oldest first. One that is being deleted has none. */
export async function storedCheckpoints(pod, folder) {
  const keys = (await checkpointKeys(pod, folder)).filter((key) => key.endsWith('.manifest'));
  return Promise.all(keys.map((key) => filesOf(pod, key).catch(() => ({}))));
}

/** Empty if there is none just now. */
export async function newestCheckpoint(pod, folder) {
  return (await storedCheckpoints(pod, folder)).at(-1) ?? {};
}

/** Reads a manifest as docs/checkpoints.md describes it, with none of the executor's code. */
async function filesOf(pod, key) {
  const lines = String(gunzipSync(await pod.bytes(key)))
    .trim()
    .split('\n');
  const [{ pieces }, ...entries] = lines.map((line) => JSON.parse(line));
  const bytes = await Promise.all(
    pieces.map(({ hash }) => pod.bytes(`${dirname(key)}/${hash}.piece`)),
  );
  const contentOf = ({ parts }) =>
    Buffer.concat(parts.map(([piece, start, size]) => bytes[piece].subarray(start, start + size)));
  return Object.fromEntries(
    entries
      .filter(({ kind }) => kind === 'file')
      .map((entry) => [entry.name, contentOf(entry).toString('latin1')]),
  );
}

export function checkpointHolds(pod, name, text, folder) {
  const holds = async () => (await newestCheckpoint(pod, folder))[name] === text;
  return eventually(`a checkpoint whose ${name} is ${text}`, holds, { everyMs: 100 });
}
