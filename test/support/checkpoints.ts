import { gunzipSync } from 'node:zlib';
import { readTar } from '../../src/archive/read-tar.ts';
import { bytesOf } from '../../src/tree/item.ts';
import { bytesFrom } from './archives.ts';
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

/** The files of the newest checkpoint in a pod's bucket. Empty if there is none just now. */
export async function newestCheckpoint(pod, folder) {
  const key = (await checkpointKeys(pod, folder)).findLast((each) => each.endsWith('.tgz'));
  const bytes = key && (await pod.bytes(key).catch(() => undefined));
  const files = {};
  for await (const { kind, name, content } of bytes ? readTar(bytesOf(gunzipSync(bytes))) : []) {
    if (kind === 'file')
      files[String(name).replace(/^checkpoint\/?/, '')] = String(await bytesFrom(content));
  }
  return files;
}

export function checkpointHolds(pod, name, text, folder) {
  const holds = async () => (await newestCheckpoint(pod, folder))[name] === text;
  return eventually(`a checkpoint whose ${name} is ${text}`, holds, { everyMs: 100 });
}
