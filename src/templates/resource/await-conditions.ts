import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, textOf } from '../../base/json.ts';
import { timerDelay } from '../../base/timers.ts';
import { hasStatus, parseAnswer } from '../../kube/api.ts';
import { isTransient, withRetries } from '../../kube/retry.ts';
import type { Watch } from '../../kube/watch.ts';
import { watchObject } from '../../kube/watch.ts';
import type { Target } from './action.ts';
import { nameOf } from './action.ts';
import type { Conditions } from './conditions.ts';
import { describeTerm, parseExactly, textAt, unmetTerms } from './conditions.ts';
import type { ResourceStep } from './step.ts';

const DELETED =
  'The resource has been deleted while its status was still being checked. Will not be retried';

/** Gives the state of the object that met the conditions. It waits through any outage. */
export async function awaitConditions(
  step: ResourceStep,
  target: Target,
  conditions: Conditions,
): Promise<Json> {
  const { api, log, signal } = step;
  const retrying = { giveUpAt: () => Infinity, log, signal, doing: `read ${nameOf(target)}` };
  const collection = await withRetries(retrying, () => findCollection(step, target));
  const isMet = judge(step, target, conditions);
  let mayWatch = true;

  async function read(): Promise<Json> {
    try {
      const path = `${collection}/${encodeURIComponent(target.name)}`;
      return parseAnswer(await api.requestText('GET', path), parseExactly);
    } catch (error) {
      throw hasStatus(error, 404) ? new Error(`${DELETED}: ${messageOf(error)}`) : error;
    }
  }

  async function tryWatch(): Promise<Watch | undefined> {
    try {
      return await watchObject(api, collection, target.name, { signal, parse: parseExactly });
    } catch (error) {
      mayWatch = isTransient(error) || hasStatus(error, 401);
      log.info('polling, since the watch failed', { reason: messageOf(error) });
      return undefined;
    }
  }

  async function look(): Promise<Json | undefined> {
    using watch = mayWatch ? await tryWatch() : undefined;
    // A watch says nothing of an object that was deleted before it began.
    const current = await read();
    if (isMet(current)) return current;
    for await (const { object, isDeleted } of watch ?? []) {
      if (isMet(object)) return object;
      if (isDeleted) throw new Error(`${DELETED}: ${nameOf(target)} not found`);
    }
    return undefined;
  }

  let met = await withRetries(retrying, read).then((object) =>
    isMet(object) ? object : undefined,
  );
  while (met === undefined) {
    const nextAt = performance.now() + step.pollEveryMs;
    met = await withRetries(retrying, look);
    if (!met) await sleep(timerDelay(nextAt - performance.now()), undefined, { signal });
  }
  return met;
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
