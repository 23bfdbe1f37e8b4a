import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_LEVEL } from '../../archive/deflate.ts';
import type { Destination } from '../../artifacts/save/destination.ts';
import { openDestination } from '../../artifacts/save/open-destination.ts';
import { saveTree } from '../../artifacts/save/save.ts';
import { Limiter } from '../../base/limiter.ts';
import { countdown, timerDelay } from '../../base/timers.ts';
import { Changes } from '../../channel/changes.ts';
import type { Phase } from '../../channel/life.ts';
import { Peer } from '../../channel/life.ts';
import { Receiver } from '../../handover/receive.ts';
import type { StopSignals } from '../../osspecific/platform.ts';
import { system } from '../../osspecific/system.ts';
import { WAIT } from '../../pod/template.ts';
import type { Reported } from '../../taskresult/report.ts';
import { traced } from '../../tracing/span.ts';
import type { Step } from '../step.ts';
import type { Cache } from './caches.ts';
import type { Checkpoint } from './checkpoints.ts';
import { liveLogSaver } from './live-log.ts';
import type { Outcome } from './outcome.ts';
import { reportOf } from './outcome.ts';
import type { OutputContext } from './output.ts';
import { Output } from './output.ts';
import type { ArtifactPlan, LogPlan, OutputPlan } from './plans.ts';
import { planOutputs } from './plans.ts';
import { logSource, textSource } from './sources.ts';

const ARTIFACTS_AT_ONCE = 8;
/** Each holds a few MiB for packing, and two keep the processors and the store's connections busy. */
const LARGE_AT_ONCE = 2;
const LARGE_BYTES = 1024 * 1024;
const EARLY_PAUSE_MS = 500;
/** For a sidecar's emissary to kill its command, once the grace period is over. */
const KILL_MS = 2000;

/** Disposal lets a main container go that has stayed for the uploads. */
export interface Uploads extends Disposable {
  plans: OutputPlan[];
  /** Keeps what can be reached saved from now on, in case there is no later chance. */
  saveEarly: () => void;
  /** The last saves of the artifacts and logs. */
  finish: (main: Phase) => Promise<void>;
  /** `texts` are by the names of generated plans. */
  saveGenerated: (texts: Map<string, string>) => Promise<void>;
  outcomes: () => Outcome[];
  /** Deletes the checkpoints of a step that has succeeded. */
  clearCheckpoints: () => Promise<void>;
  /** How old each checkpoint is, or why there is none. */
  describeCheckpoints: () => Promise<string[]>;
  /** The names of those whose last save has not ended. */
  unsaved: () => string[];
}

/** Carries out the plans of one step. `report` gets all that is to be listed, whenever that changes. */
export function startUploads(
  step: Step,
  { stop, kill }: StopSignals,
  report: (artifacts: Reported[]) => void,
): Uploads {
  const { template, paths, log, features, mayHaveRun = () => true } = step;
  const plans = planOutputs(step);
  const receiver = new Receiver(template, paths, AbortSignal.any([stop, kill]));
  const [slots, largeSlots] = [new Limiter(ARTIFACTS_AT_ONCE), new Limiter(LARGE_AT_ONCE)];
  const outcomes = (): Outcome[] => all.flatMap(({ outcome }) => outcome ?? []);
  const context: OutputContext = {
    log,
    sleep,
    save: saveTree,
    open: (plan) => open(step, plan),
    admit: async ({ bytes }) => (bytes > LARGE_BYTES ? largeSlots.take() : new DisposableStack()),
    onOutcome: () => report(outcomes().flatMap((each) => reportOf(each) ?? [])),
  };
  let generated = new Map<string, string>();
  const all = plans.map((plan): Output => {
    if (plan.kind === 'generated') {
      const source = textSource(() => generated.get(plan.name));
      return new Output(plan, source, context);
    }
    if (plan.kind === 'log') {
      const save = features.syncLogsMs > 0 ? liveLogSaver(step, plan) : saveTree;
      return new Output(plan, logSource(paths, plan.container), { ...context, save });
    }
    const { index, path, options, packing } = plan;
    const willBeDeflated = packing.format === 'tar' && packing.level === DEFAULT_LEVEL;
    return new Output(plan, receiver.artifact(index, path, options, willBeDeflated), context);
  });
  const artifacts = all.filter(({ plan }) => plan.kind === 'artifact');
  const logsOf = (role: LogPlan['role']): Output[] =>
    all.filter(({ plan }) => plan.kind === 'log' && plan.role === role);
  const usersLogs = [...logsOf('main'), ...logsOf('sidecar')];

  const ending = new AbortController();
  const stopping = new AbortController();
  for (const each of all) each.prepare();
  const artifactPlans = plans.filter((plan) => plan.kind === 'artifact');
  const isOver = (): boolean => receiver.areCheckpointsOver();
  const checkpoints = startCheckpoints(step, artifactPlans, isOver);
  const caches = startCaches(step, artifactPlans, context, isOver);
  const live = features.syncLogsMs > 0 ? usersLogs : [];
  for (const each of live) void keepCurrent(each);

  async function keepCurrent(each: Output): Promise<void> {
    const signal = AbortSignal.any([stopping.signal, ending.signal]);
    const pause = (): Promise<boolean> =>
      sleep(timerDelay(features.syncLogsMs), true, { signal }).catch(() => false);
    while (await pause()) await each.saveEarly();
    await keepSaving(each, ending.signal);
  }

  async function saveArtifacts(phase: Phase): Promise<void> {
    if (phase === 'pending' || !mayHaveRun()) return;
    const unwanted = receiver.haveAllSucceeded() ? 'failure' : 'success';
    // Slots are taken in the template's order, which is the order in which the emissary sends.
    const saving = artifacts.map(async (each) => {
      if (each.plan.when === unwanted || each.plan.when === 'never') return each.skip(phase);
      const save = each.close(phase);
      using _slot = await slots.take();
      await traced('saveArtifact', save);
    });
    await Promise.all(saving);
  }

  async function saveAllLogs(artifactsSaved: Promise<void>): Promise<void> {
    await Promise.all([saveLogs(logsOf('main')), artifactsSaved]);
    if (logsOf('sidecar').length > 0) {
      // Sidecars end when it has left.
      receiver.release();
      for (const each of logsOf('sidecar')) void each.saveEarly();
      await sidecarsEnded(step, kill);
      await saveLogs(logsOf('sidecar'));
    }
    await saveLogs(logsOf('executor'));
  }

  return {
    plans,
    outcomes,
    saveEarly() {
      stopping.abort();
      // What is saved only on one ending must leave the old object alone until that is sure.
      const isFailureSure = !features.finishesOnStop && !template.isDaemon;
      for (const each of mayHaveRun() ? [...artifacts, ...usersLogs] : []) {
        const { when } = each.plan;
        const isWanted = when === 'always' || (when === 'failure' && isFailureSure);
        if (isWanted && !live.includes(each)) void keepSaving(each, ending.signal);
      }
    },
    async finish(phase) {
      ending.abort();
      const checkpointed = Promise.all([checkpoints, caches]).then((lists) =>
        Promise.all(lists.flat().map((each) => each.finish(phase, receiver.haveAllSucceeded()))),
      );
      const saved = traced('saveArtifacts', () => saveArtifacts(phase));
      await Promise.all([traced('saveLogs', () => saveAllLogs(saved)), checkpointed]);
    },
    async saveGenerated(texts) {
      generated = texts;
      const outputs = all.filter(({ plan }) => plan.kind === 'generated');
      await Promise.all(outputs.map((each) => each.close('exited')()));
    },
    async clearCheckpoints() {
      for (const each of await checkpoints) if (receiver.haveAllSucceeded()) await each.clear();
    },
    describeCheckpoints: async () => (await checkpoints).flatMap((each) => each.describe() || []),
    unsaved: () =>
      [...artifacts, ...logsOf('main')]
        .filter((each) => !each.isSettled && each.plan.when !== 'never')
        .map(({ plan }) => plan.name),
    [Symbol.dispose]() {
      ending.abort();
      receiver[Symbol.dispose]();
    },
  };
}

async function open({ stores, repository }: Step, plan: OutputPlan): Promise<Destination> {
  const { place, reported, name, storeOptions } = plan;
  if (place.kind === 'nowhere') throw place.fault;
  if (place.kind === 'store') {
    return openDestination(place.location, { value: reported, at: name }, stores, storeOptions);
  }
  if (repository === undefined) throw new Error('there is no repository');
  return repository.destination(place.key);
}

async function keepSaving(output: Output, until: AbortSignal): Promise<void> {
  while (!until.aborted) {
    const startedAt = performance.now();
    await output.saveEarly();
    // A large tree that takes long to look at must leave the processor to the command.
    const pause = Math.max(EARLY_PAUSE_MS, Math.min(performance.now() - startedAt, 2000));
    await sleep(pause, undefined, { signal: until }).catch(() => {});
  }
}

async function saveLogs(logs: Output[]): Promise<void> {
  const saving = logs.map((each) =>
    traced('saveContainerLogs', each.close('exited'), {
      container_name: each.plan.kind === 'log' ? each.plan.container : '',
    }),
  );
  await Promise.all(saving);
}

async function startCheckpoints(
  step: Step,
  plans: ArtifactPlan[],
  isOver: () => boolean,
): Promise<Checkpoint[]> {
  const wanted = plans.filter(({ options }) => options.checkpointMs > 0);
  if (wanted.length === 0) return [];
  const { Checkpoint } = await import('./checkpoints.ts');
  return wanted.map((plan) => new Checkpoint(step, plan, isOver));
}

async function startCaches(
  step: Step,
  plans: ArtifactPlan[],
  { admit }: OutputContext,
  isOver: () => boolean,
): Promise<Cache[]> {
  const wanted = plans.filter(({ options }) => options.cache.length > 0);
  if (wanted.length === 0) return [];
  const { Cache } = await import('./caches.ts');
  return wanted.map((plan) => new Cache(step, plan, admit, isOver));
}

async function sidecarsEnded({ template, paths, graceMs }: Step, kill: AbortSignal): Promise<void> {
  const peers = template.sidecars.map((name) => new Peer(paths, name, system.signs, WAIT));
  using changes = new Changes(peers.map((peer) => peer.folder));
  using limit = countdown(graceMs + KILL_MS);
  const isOver = (): boolean => peers.every((peer) => peer.state().phase !== 'running');
  await changes.until(isOver, limit.signal, kill);
}
