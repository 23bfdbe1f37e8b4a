import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { annotated, asNode } from './checkpoints.ts';
import { untilFile } from './scripts.ts';
import { outputs, storeSteps } from './store-step.ts';

/**
 * Gives a function like that of `storeSteps`, for a pod of the node `name`. `beside` is another pod of the
 * same workflow, and `before` a script that makes what was there before this one.
 */
export function checkpointedSteps() {
  const step = storeSteps();
  return async (
    t,
    name,
    { beside, before, uid = 'flow-uid', every = '200ms', path = 'ckpt', options, more, env } = {},
  ) => {
    const templateFor = (volume) => ({
      name: 'train',
      retryStrategy: { limit: '12' },
      ...annotated({ 'ckpt.checkpoint': every, ...options }),
      ...outputs({
        name: 'ckpt',
        path: path.startsWith('volume') ? join(volume, '..', path) : path,
      }),
      ...more,
    });
    const pod = await step(t, templateFor, {
      beside,
      env: { ...asNode(name), ...env },
      init: false,
    });
    if (before) execFileSync('sh', ['-c', before], { cwd: pod.root });
    const { code, stderr } = await pod.init({ env: { ARGO_WORKFLOW_UID: uid } }).ended;
    if (code !== 0) throw new Error(`init failed: ${stderr}`);
    return pod;
  };
}

export const writeState = (text) => `mkdir -p ckpt; printf ${text} >ckpt/state`;
export const SHOW_STATE = 'mkdir -p ckpt; cat ckpt/state 2>/dev/null || printf nothing';

/** Shows the state that it found, writes `text`, and fails. Gives what it showed. */
export async function saveAndFail(pod, text) {
  const [wait, main] = [
    pod.wait(),
    pod.sh(`${SHOW_STATE}; ${writeState(text)}; ${untilFile('go')}; exit 1`),
  ];
  await wait.printed('saved an artifact');
  pod.write('go', '');
  await wait.ended;
  return (await main.ended).stdout;
}

/** Tells the step to end once its command has made the file `up`. */
export async function stopOnceUp(pod, script, options) {
  const [wait, main] = [pod.wait(), pod.sh(script, options)];
  await pod.made('up');
  for (const each of [wait, main]) each.kill('SIGTERM');
  return { wait: await wait.ended, main: await main.ended };
}

/** The bytes that a pod has sent to its store. */
export function bytesSent(pod) {
  return pod.proxy.seen.reduce(
    (sum, { headers }) => sum + Number(headers['content-length'] ?? 0),
    0,
  );
}

/** Holds each upload of a piece until `release` is called. `isHeld` resolves at the first. */
export function holdPieces(pod) {
  const [held, released] = [Promise.withResolvers(), Promise.withResolvers()];
  pod.proxy.fault = async ({ method, url }) => {
    if (method !== 'PUT' || !url.includes('.piece')) return;
    held.resolve();
    await released.promise;
  };
  return { isHeld: held.promise, release: released.resolve };
}
