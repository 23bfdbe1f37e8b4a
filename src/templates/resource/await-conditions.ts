import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { timerDelay } from '../../base/timers.ts';
import { hasStatus, parseAnswer } from '../../kube/api.ts';
import { withRetries } from '../../kube/retry.ts';
import { watchObject } from '../../kube/watch.ts';
import type { Conditions } from './conditions.ts';
import { failedClause } from './conditions.ts';
import { hasFilter } from './parameters.ts';
import { reasonOfFailure } from './reason.ts';
import type { ResourceStep } from './step.ts';
import type { Clause, Target } from './target.ts';
import { parseExactly } from './target.ts';

const DELETED =
  'The resource has been deleted while its status was still being checked. Will not be retried';
/** A Job may count a failed pod a moment before it says why it gives up. */
const REASON_FOLLOWS_MS = 1000;

/**
 * Returns once the target's state meets the conditions. It waits through any outage.
 *
 * The object is polled, as Argo's executor does. A watch also sees states that last only a moment:
 * a failure that passes, or a success whose outputs are not all written yet. So unless the step asks
 * for `resource-watch`, the watch may only end it with a success, and only if no output is read.
 */
export async function awaitConditions(
  step: ResourceStep,
  target: Target,
  conditions: Conditions,
): Promise<void> {
  const { api, log, features, template } = step;
  const watchesAll = features.resourceWatch;
  using ending = new DisposableStack();
  const ended = ending.adopt(new AbortController(), (controller) => controller.abort());
  const signal = AbortSignal.any([step.signal, ended.signal]);
  const pause = (): Promise<void> => sleep(timerDelay(step.pollEveryMs), undefined, { signal });
  const retrying = { giveUpAt: () => Infinity, log, signal, doing: `read ${target}` };
  const collection = await withRetries(retrying, () =>
    step.discovery.collection(target, target.namespace),
  );
  const logged = new Map<Clause, string>();
  const failureOf = (state: Json): Promise<Clause | undefined> =>
    failedClause(conditions, { state, isSecret: target.isSecret }, signal);

  async function read(): Promise<Json> {
    try {
      const path = `${collection}/${encodeURIComponent(target.name)}`;
      return parseAnswer(await api.requestText('GET', path), parseExactly);
    } catch (error) {
      throw hasStatus(error, 404) ? new Error(`${DELETED}: ${messageOf(error)}`) : error;
    }
  }

  /** Logs what is in the way whenever that changes. */
  async function judge(state: Json): Promise<Verdict | undefined> {
    signal.throwIfAborted();
    target.state = state;
    const failed = await failureOf(state);
    if (failed) return { state, failed };
    let isMet = true;
    for (const clause of conditions.success) {
      const obstacle = await clause.obstacle({ state, isSecret: target.isSecret }, signal);
      if (obstacle === undefined) continue;
      if (logged.get(clause) !== obstacle)
        log.info(`waiting: ${obstacle}`, { condition: clause.text });
      logged.set(clause, obstacle);
      isMet = false;
    }
    return isMet ? { state, failed } : undefined;
  }

  async function poll(): Promise<Verdict> {
    for (;;) {
      await pause();
      const verdict = await judge(await withRetries(retrying, read));
      if (verdict) return verdict;
    }
  }

  /** Each state of the object, or undefined for its deletion. Ends if the role has no `watch`. */
  async function* changes(): AsyncGenerator<Json | undefined> {
    for (; ; await pause()) {
      try {
        const options = { signal, parse: parseExactly };
        using events = await watchObject(api, collection, target.name, options);
        for await (const { object, isDeleted } of events) {
          yield object;
          if (isDeleted) yield undefined;
        }
      } catch (error) {
        signal.throwIfAborted();
        log.info('polling, since the watch failed', { reason: messageOf(error) });
        if (hasStatus(error, 403) || hasStatus(error, 405)) return;
      }
    }
  }

  async function watch(polling: Promise<Verdict>): Promise<Verdict> {
    for await (const state of changes()) {
      if (!watchesAll && (!state || (await failureOf(state)))) continue;
      if (!state) throw new Error(`${DELETED}: ${target} not found`);
      const verdict = await judge(state);
      if (verdict) return verdict;
    }
    return polling;
  }

  function follow(): Promise<Verdict> {
    const polling = poll();
    const mayWatch = watchesAll || !template.parameters.some(hasFilter);
    return mayWatch ? Promise.race([polling, watch(polling)]) : polling;
  }

  const { state, failed } = (await judge(await withRetries(retrying, read))) ?? (await follow());
  ended.abort();
  target.state = state;
  if (!failed) return;
  if (target.kind === 'Job' && reasonOfFailure(state.value) === '') {
    target.state = await sleep(REASON_FOLLOWS_MS)
      .then(read)
      .catch(() => state);
  }
  throw failure(step, target, failed);
}

/** The state that ends the wait, and the clause that failed it, if one did. */
interface Verdict {
  state: Json;
  failed: Clause | undefined;
}

function failure(
  { log, template, features }: ResourceStep,
  target: Target,
  { text }: Clause,
): Error {
  const message = `failure condition '${text}' evaluated true`;
  const reason = reasonOfFailure(target.state.value);
  if (reason === '') return new Error(message);
  if (features.explain && !template.retryReadsMessage) return new Error(`${message}: ${reason}`);
  log.warn(`${target} has failed`, { reason });
  return new Error(message);
}
