import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, textOf } from '../../base/json.ts';
import { timerDelay } from '../../base/timers.ts';
import { hasStatus, parseAnswer } from '../../kube/api.ts';
import { withRetries } from '../../kube/retry.ts';
import { watchObject } from '../../kube/watch.ts';
import type { Target } from './action.ts';
import { nameOf } from './action.ts';
import type { Conditions } from './conditions.ts';
import { describeTerm, hasFailed, parseExactly, textAt, unmetTerms } from './conditions.ts';
import { hasFilter } from './parameters.ts';
import type { ResourceStep } from './step.ts';

const DELETED =
  'The resource has been deleted while its status was still being checked. Will not be retried';

/**
 * Gives the state of the object that met the conditions. It waits through any outage.
 *
 * The object is polled, as Argo's executor does. A watch also sees states that last only a moment:
 * a failure that passes, or a success whose outputs are not all written yet. So unless the step
 * `watchesAll`, the watch may only end it with a success, and only if no output is read.
 */
export async function awaitConditions(
  step: ResourceStep,
  target: Target,
  conditions: Conditions,
): Promise<Json> {
  const { api, log, watchesAll } = step;
  using ending = new DisposableStack();
  const ended = ending.adopt(new AbortController(), (controller) => controller.abort());
  const signal = AbortSignal.any([step.signal, ended.signal]);
  const pause = (): Promise<void> => sleep(timerDelay(step.pollEveryMs), undefined, { signal });
  const retrying = { giveUpAt: () => Infinity, log, signal, doing: `read ${nameOf(target)}` };
  const collection = await withRetries(retrying, () => findCollection(step, target));
  const isMet = judge(step, target, conditions);

  async function read(): Promise<Json> {
    try {
      const path = `${collection}/${encodeURIComponent(target.name)}`;
      return parseAnswer(await api.requestText('GET', path), parseExactly);
    } catch (error) {
      throw hasStatus(error, 404) ? new Error(`${DELETED}: ${messageOf(error)}`) : error;
    }
  }

  async function poll(): Promise<Json> {
    for (;;) {
      await pause();
      const object = await withRetries(retrying, read);
      if (isMet(object)) return object;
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

  async function watch(): Promise<Json> {
    for await (const object of changes()) {
      if (!watchesAll && (!object || hasFailed(conditions, object.value))) continue;
      if (!object) throw new Error(`${DELETED}: ${nameOf(target)} not found`);
      if (isMet(object)) return object;
    }
    return polling;
  }

  const first = await withRetries(retrying, read);
  if (isMet(first)) return first;
  const polling = poll();
  const mayWatch = watchesAll || !step.template.parameters.some(hasFilter);
  return await (mayWatch ? Promise.race([polling, watch()]) : polling);
}

/** The server is asked, since no rule makes a plural of every kind. */
async function findCollection({ api }: ResourceStep, target: Target): Promise<string> {
  const { apiVersion, kind, namespace } = target;
  const root = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
  const plural = itemsOf(field(await api.request('GET', root), 'resources'))
    .filter((resource) => textOf(field(resource, 'kind')) === kind)
    .map((resource) => textOf(field(resource, 'name')))
    .find((name) => !name.includes('/'));
  if (plural === undefined) throw new Error(`the API server has no kind ${kind} in ${apiVersion}`);
  return `${root}${namespace && `/namespaces/${encodeURIComponent(namespace)}`}/${plural}`;
}

/** Makes the test of an object, which logs what is in the way whenever that changes. */
function judge(
  { log }: ResourceStep,
  target: Target,
  conditions: Conditions,
): (object: Json) => boolean {
  const logged = new Map<string, string>();
  return ({ value: object }) => {
    const unmet = unmetTerms(conditions, object);
    for (const term of unmet) {
      const condition = describeTerm(term);
      const text = textAt(object, term.key);
      const shown = target.kind === 'Secret' ? 'is not shown' : `is ${quote(text ?? '')}`;
      const finding = `${term.key} ${text === undefined ? 'is missing' : shown}`;
      if (logged.get(condition) !== finding) log.info(`waiting: ${finding}`, { condition });
      logged.set(condition, finding);
    }
    return unmet.length === 0;
  };
}
