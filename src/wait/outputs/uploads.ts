import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, quote } from '../../base/errors.ts';
import { Limiter } from '../../base/limiter.ts';
import { countdown, timerDelay } from '../../base/timers.ts';
import { Changes } from '../../channel/changes.ts';
import type { Phase } from '../../channel/life.ts';
import { Peer } from '../../channel/life.ts';
import { Receiver } from '../../handover/receive.ts';
import type { StopSignals } from '../../osspecific/platform.ts';
import { system } from '../../osspecific/system.ts';
import { mainNames, WAIT } from '../../pod/template.ts';
import type { Reported } from '../../taskresult/report.ts';
import { traced } from '../../tracing/span.ts';
import type { Step } from '../step.ts';
import type { Checkpoint } from './checkpoints.ts';
import type { Plan, Surroundings } from './output.ts';
import { Output } from './output.ts';
import { planArtifact, planLog } from './plans.ts';

const ARTIFACTS_AT_ONCE = 8;
/** Each holds a few MiB for packing, and two keep the processors and the store's connections busy. */
const LARGE_AT_ONCE = 2;
const LARGE_BYTES = 1024 * 1024;
const EARLY_PAUSE_MS = 500;
/** For a sidecar's emissary to kill its command, once the grace period is over. */
const KILL_MS = 2000;
const EXECUTOR_CONTAINERS = ['init', WAIT, 'supervisor'];

/** Disposal lets a main container go that has stayed for the uploads. */
export interface Uploads extends Disposable {
  /** Keeps what can be reached saved from now on, in case there is no later chance. */
  saveEarly: () => void;
  /** The last saves. Gives what was lost, and why. */
  finish: (main: Phase) => Promise<string[]>;
  /** Deletes the checkpoints of a step that has succeeded. */
  clearCheckpoints: () => Promise<void>;
  /** The names of those whose last save has not ended. */
  unsaved: () => string[];
}

/** The artifacts and logs of one step. `report` gets all that are stored, whenever that changes. */
export function startUploads(
  step: Step,
  { stop, kill }: StopSignals,
  report: (artifacts: Reported[]) => void,
): Uploads {
  const { template, paths, log, features, mayHaveRun = () => true } = step;
  const output = (plan: Plan): Output => new Output(plan, around);
  const logsOf = (names: string[], isWanted: boolean): Output[] =>
    isWanted ? names.map((name) => output(planLog(step, name))) : [];
  const receiver = new Receiver(template, paths, AbortSignal.any([stop, kill]));
  const [slots, largeSlots] = [new Limiter(ARTIFACTS_AT_ONCE), new Limiter(LARGE_AT_ONCE)];
  const around: Surroundings = {
    log,
    isStrict: false,
    onReported: () => report(all.flatMap(({ reported }) => reported ?? [])),
    admit: async ({ bytes }) => (bytes > LARGE_BYTES ? largeSlots.take() : new DisposableStack()),
  };

  const refusals: string[] = [];
  const artifacts = template.outputArtifacts.flatMap((artifact, index) => {
    try {
      return output(planArtifact(step, artifact, index, receiver));
    } catch (error) {
      refusals.push(blame(artifact.name, error));
      receiver.decline(index);
      return [];
    }
  });
  const mainLogs = logsOf(mainNames(template), template.archivesLogs);
  const sidecarLogs = logsOf(template.sidecars, features.sidecarLogs);
  const ownLogs = logsOf(EXECUTOR_CONTAINERS, features.executorLogs);
  const all = [...artifacts, ...mainLogs, ...sidecarLogs, ...ownLogs];
  const ending = new AbortController();
  const stopping = new AbortController();
  for (const each of all) each.prepare();
  const checkpoints = startCheckpoints(step, around, receiver);
  const live = features.syncLogsMs > 0 ? [...mainLogs, ...sidecarLogs] : [];
  for (const each of live) void keepCurrent(each);

  async function keepCurrent(each: Output): Promise<void> {
    const signal = AbortSignal.any([stopping.signal, ending.signal]);
    const pause = (): Promise<boolean> =>
      sleep(timerDelay(features.syncLogsMs), true, { signal }).catch(() => false);
    while (await pause()) await each.saveEarly();
    await keepSaving(each, ending.signal);
  }

  async function keepSaving(each: Output, until: AbortSignal): Promise<void> {
    while (!until.aborted) {
      const startedAt = performance.now();
      await each.saveEarly();
      // A large tree that takes long to look at must leave the processor to the command.
      const pause = Math.max(EARLY_PAUSE_MS, Math.min(performance.now() - startedAt, 2000));
      await sleep(pause, undefined, { signal: until }).catch(() => {});
    }
  }

  async function saveArtifacts(phase: Phase): Promise<string[]> {
    if (phase === 'pending' || !mayHaveRun()) return [];
    const unwanted = receiver.haveAllSucceeded() ? 'failure' : 'success';
    // Slots are taken in the template's order, which is the order in which the emissary sends.
    const problems = artifacts.map(async (each) => {
      if (each.plan.when === unwanted) return each.skip(phase).then(() => []);
      const save = each.close(phase);
      using _slot = await slots.take();
      return await traced('saveArtifact', () => problemsOf(each, save));
    });
    return [...refusals, ...(await Promise.all(problems)).flat()];
  }

  async function saveLogs(logs: Output[]): Promise<string[]> {
    const saving = logs.map((each) =>
      traced('saveContainerLogs', () => problemsOf(each, each.close('exited')), {
        container_name: each.plan.name.replace(/-logs$/, ''),
      }),
    );
    const problems = (await Promise.all(saving)).flat();
    if (!features.optionalLogs) return problems;
    for (const error of problems) log.warn('failed to archive a log', { error });
    return [];
  }

  async function saveSidecarLogs(): Promise<string[]> {
    if (sidecarLogs.length === 0) return [];
    // Sidecars end when it has left.
    receiver.release();
    for (const each of sidecarLogs) void each.saveEarly();
    await sidecarsEnded(step, kill);
    return saveLogs(sidecarLogs);
  }

  return {
    saveEarly() {
      stopping.abort();
      const early = mayHaveRun() ? [...artifacts, ...mainLogs, ...sidecarLogs] : [];
      for (const each of early) {
        if (each.plan.when !== 'success' && !live.includes(each))
          void keepSaving(each, ending.signal);
      }
    },
    async finish(phase) {
      ending.abort();
      const checkpointed = checkpoints.then((list) =>
        Promise.all(list.map((each) => each.finish(phase, receiver.haveAllSucceeded()))),
      );
      const saved = traced('saveArtifacts', () => saveArtifacts(phase));
      const logged = traced('saveLogs', async () => {
        const [problems] = await Promise.all([saveLogs(mainLogs), saved]);
        return [...problems, ...(await saveSidecarLogs()), ...(await saveLogs(ownLogs))];
      });
      const [lost, lostLogs] = await Promise.all([saved, logged, checkpointed]);
      return [...lost, ...lostLogs];
    },
    async clearCheckpoints() {
      for (const each of await checkpoints) if (receiver.haveAllSucceeded()) await each.clear();
    },
    unsaved: () =>
      [...artifacts, ...mainLogs].filter((each) => !each.isSettled).map(({ plan }) => plan.name),
    [Symbol.dispose]() {
      ending.abort();
      receiver[Symbol.dispose]();
    },
  };
}

async function startCheckpoints(
  step: Step,
  { admit }: Surroundings,
  receiver: Receiver,
): Promise<Checkpoint[]> {
  const wanted = step.template.outputArtifacts.filter(({ options }) => options.checkpointMs > 0);
  if (wanted.length === 0) return [];
  const { Checkpoint } = await import('./checkpoints.ts');
  return wanted.map(
    (each) => new Checkpoint(step, each, admit, () => receiver.areCheckpointsOver()),
  );
}

function problemsOf({ plan }: Output, save: () => Promise<void>): Promise<string[]> {
  return save().then(
    () => [],
    (error: unknown) => [blame(plan.name, error)],
  );
}

function blame(name: string, error: unknown): string {
  return `output artifact ${quote(name)}: ${messageOf(error)}`;
}

async function sidecarsEnded({ template, paths, graceMs }: Step, kill: AbortSignal): Promise<void> {
  const peers = template.sidecars.map((name) => new Peer(paths, name, system.signs, WAIT));
  using changes = new Changes(peers.map((peer) => peer.folder));
  using limit = countdown(graceMs + KILL_MS);
  const isOver = (): boolean => peers.every((peer) => peer.state().phase !== 'running');
  await changes.until(isOver, limit.signal, kill);
}
