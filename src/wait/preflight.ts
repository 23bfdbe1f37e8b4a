import { describeOptions } from '../artifacts/save/to-store.ts';
import { messageOf, quote } from '../base/errors.ts';
import { countdown } from '../base/timers.ts';
import { FAILED, PASSED, verdictFile } from '../channel/preflight.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import { openStore } from '../stores/open-store.ts';
import { isTransient } from '../net/transient.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import type { OutputPlan } from './outputs/plans.ts';
import type { Step } from './step.ts';

/** As long as a store's outage is waited out by default. */
const API_PATIENCE_MS = 90_000;
const ROLE_FIX =
  "bind a role that may create and patch workflowtaskresults to the step's service account";

export interface Preflight extends Disposable {
  /** Ends it, and gives what failed. Undefined if it passed, and the commands were let start. */
  end: () => Promise<string[] | undefined>;
}

/** Tries what the step's end will need, and tells the main containers. */
export function startPreflight(step: Step, plans: OutputPlan[], result: TaskResult): Preflight {
  const ending = new AbortController();
  const verdict = check(step, plans, result, ending.signal);
  return {
    end: () => (ending.abort(), verdict),
    [Symbol.dispose]: () => ending.abort(),
  };
}

async function check(
  step: Step,
  plans: OutputPlan[],
  result: TaskResult,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const say = (verdict: string): void => {
    try {
      sharedVolume(step.paths).publish(verdictFile(step.paths), Buffer.from(verdict), 0o644);
    } catch (error) {
      step.log.warn('failed to write the state of the preflight', { error: messageOf(error) });
    }
  };
  const settled = new AbortController();
  const stores = { ...step.stores, signal: AbortSignal.any([signal, settled.signal]) };
  try {
    const isNeeded = ({ kind, when }: OutputPlan): boolean =>
      (kind === 'artifact' && when !== 'never') || (kind === 'log' && !step.features.optionalLogs);
    // All logs go to one folder.
    const firstLog = plans.find(({ kind }) => kind === 'log');
    const probes = plans
      .filter((plan) => isNeeded(plan) && (plan.kind !== 'log' || plan === firstLog))
      .map((plan) => probe({ ...step, stores }, plan));
    await Promise.all([confirm(result, stores.signal), ...probes]);
    say(PASSED);
    step.log.info('preflight passed', {});
    return undefined;
  } catch (error) {
    if (signal.aborted) return [];
    const failure = `preflight failed: ${messageOf(error)}`;
    say(FAILED + failure);
    return [failure];
  } finally {
    settled.abort();
  }
}

async function confirm(result: TaskResult, signal: AbortSignal): Promise<void> {
  using patience = countdown(API_PATIENCE_MS);
  const problem = await result.confirm(AbortSignal.any([signal, patience.signal]));
  if (problem === undefined) return;
  const fix = /forbidden/i.test(problem) ? `; ${ROLE_FIX}` : '';
  throw new Error(`the task result can't be written: ${problem}${fix}`);
}

async function probe({ stores, log }: Step, plan: OutputPlan): Promise<void> {
  const { kind, name, place, packing, storeOptions } = plan;
  if (place.kind === 'local') return;
  const output = kind === 'log' ? 'the archived log' : `output artifact ${quote(name)}`;
  let target = '';
  try {
    if (place.kind === 'nowhere') throw place.fault;
    const { location } = place;
    const store = location.type === 'plugin' ? undefined : await openStore(location, stores);
    const options = describeOptions(storeOptions).join(' and ');
    if (store) target = ` to ${store.describe(location.key)}${options && ` with ${options}`}`;
    const wasTried = await store?.probe(location.key, storeOptions).catch((error: unknown) => {
      if (kind !== 'artifact' || packing.format !== 'none' || isTransient(error)) throw error;
      // A policy may allow only the keys under a folder.
      return store.probe(`${location.key.replace(/\/$/, '')}/file`, storeOptions);
    });
    if (wasTried) return;
    log.warn("preflight can't try this kind of location without writing to it", { output });
  } catch (cause) {
    throw new Error(`${output} can't be saved${target}: ${messageOf(cause)}`, { cause });
  }
}
