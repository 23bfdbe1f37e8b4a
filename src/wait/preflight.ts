import { messageOf, quote } from '../base/errors.ts';
import { field } from '../base/json.ts';
import { countdown, every } from '../base/timers.ts';
import { CHECKING, FAILED, PASSED, verdictFile } from '../channel/preflight.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Location } from '../stores/location.ts';
import { generateLocation, resolveLocation } from '../stores/location.ts';
import { openStore } from '../stores/open-store.ts';
import { readLocation } from '../stores/read-location.ts';
import { isTransient } from '../net/transient.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import { fileNameOf } from './outputs/plans.ts';
import type { Step } from './step.ts';

const BEAT_EVERY_MS = 2000;
/** As long as a store's outage is waited out by default. */
const API_PATIENCE_MS = 90_000;
const ROLE_FIX =
  "bind a role that may create and patch workflowtaskresults to the step's service account";

interface Target {
  subject: string;
  locate: () => Location;
  mayBeFolder: boolean;
}

export interface Preflight extends Disposable {
  /** Ends it, and gives what failed. Undefined if it passed, and the commands were let start. */
  end: () => Promise<string[] | undefined>;
}

/** Tries what the step's end will need, and tells the main containers. */
export function startPreflight(step: Step, result: TaskResult): Preflight {
  const ending = new AbortController();
  const verdict = check(step, result, ending.signal);
  return {
    end: () => (ending.abort(), verdict),
    [Symbol.dispose]: () => ending.abort(),
  };
}

async function check(
  step: Step,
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
  let beats = 0;
  using _beating = every(BEAT_EVERY_MS, () => say(`${CHECKING}${++beats}`));
  const settled = new AbortController();
  const stores = { ...step.stores, signal: AbortSignal.any([signal, settled.signal]) };
  try {
    const probes = targetsOf(step).map((target) => probe({ ...step, stores }, target));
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

function targetsOf({ template, features, fallback }: Step): Target[] {
  const archive = field(template.json, 'archiveLocation');
  if (fallback && readLocation(archive) === undefined) return [];
  const targets = template.outputArtifacts.map((artifact): Target => ({
    subject: `output artifact ${quote(artifact.name)}`,
    locate: () =>
      resolveLocation(artifact.json, archive) ?? generateLocation(archive, fileNameOf(artifact)),
    mayBeFolder: field(field(artifact.json, 'archive'), 'none').value !== undefined,
  }));
  if (!template.archivesLogs || features.optionalLogs) return targets;
  const locate = (): Location => generateLocation(archive, 'main.log');
  return [...targets, { subject: 'the archived log', locate, mayBeFolder: false }];
}

async function probe(
  { stores, log }: Step,
  { subject, locate, mayBeFolder }: Target,
): Promise<void> {
  let place = '';
  try {
    const location = locate();
    const store = location.type === 'plugin' ? undefined : await openStore(location, stores);
    place = store ? ` to ${store.describe(location.key)}` : '';
    const wasTried = await store?.probe(location.key).catch((error: unknown) => {
      if (!mayBeFolder || isTransient(error)) throw error;
      // A policy may allow only the keys under a folder.
      return store.probe(`${location.key.replace(/\/$/, '')}/file`);
    });
    if (!wasTried)
      log.warn("preflight can't try this kind of location without writing to it", {
        output: subject,
      });
  } catch (cause) {
    throw new Error(`${subject} can't be saved${place}: ${messageOf(cause)}`, { cause });
  }
}
