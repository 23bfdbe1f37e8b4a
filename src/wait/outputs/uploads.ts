import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../../base/environment.ts';
import { messageOf, quote } from '../../base/errors.ts';
import { leaveMark } from '../../base/files.ts';
import { countdown } from '../../base/timers.ts';
import { Changes } from '../../channel/changes.ts';
import type { Phase } from '../../channel/life.ts';
import { Peer } from '../../channel/life.ts';
import { MainContainer } from '../../handover/main-container.ts';
import { parcelOf } from '../../handover/protocol.ts';
import type { Orders } from '../../osspecific/system.ts';
import { system } from '../../osspecific/system.ts';
import { EXECUTOR_LOGS, isOn, OPTIONAL_LOGS, SIDECAR_LOGS } from '../../pod/settings.ts';
import { mainNames, WAIT } from '../../pod/template.ts';
import type { Reported } from '../../taskresult/report.ts';
import { traced } from '../../tracing/span.ts';
import type { Step } from '../step.ts';
import type { Uploads } from '../wait.ts';
import type { Plan, Surroundings } from './output.ts';
import { Output } from './output.ts';
import type { Planning } from './plans.ts';
import { planArtifact, planLog } from './plans.ts';
import { Limiter } from '../../base/limiter.ts';

const ARTIFACTS_AT_ONCE = 8;
/** Each holds a few MiB for packing, and two keep the processors and the store's connections busy. */
const LARGE_AT_ONCE = 2;
const LARGE_BYTES = 1024 * 1024;
const EARLY_PAUSE_MS = 500;
/** For a sidecar's emissary to kill its command, once the grace period is over. */
const KILL_MS = 2000;
const EXECUTOR_CONTAINERS = ['init', WAIT, 'supervisor'];

export interface UploadSettings {
  env: Environment;
  orders: Orders;
  fallback?: Planning['fallback'];
  /** False if the commands were never let run, so that there are logs at most. */
  mayHaveRun?: () => boolean;
}

/** The artifacts and logs of one step. `report` gets all that are stored, whenever that changes. */
export function startUploads(
  step: Step,
  { env, orders, fallback, mayHaveRun = () => true }: UploadSettings,
  report: (artifacts: Reported[]) => void,
): Uploads {
  const { template, paths, log } = step;
  const logsOf = (names: string[], isWanted: boolean): Output[] =>
    template.archivesLogs && isWanted ? names.map((name) => output(planLog(name, planning))) : [];
  const output = (plan: Plan): Output => new Output(plan, around);
  const main = new MainContainer(paths, AbortSignal.any([orders.stop, orders.kill]));
  const context = { paths, env, log, signal: new AbortController().signal };
  const planning = { template, paths, context, fallback, untilMainLeaves: main.untilLeft };
  const [slots, largeSlots] = [new Limiter(ARTIFACTS_AT_ONCE), new Limiter(LARGE_AT_ONCE)];
  const around: Surroundings = {
    log,
    onReported: () => report(all.flatMap(({ reported }) => reported ?? [])),
    admit: async ({ bytes }) => (bytes > LARGE_BYTES ? largeSlots.take() : new DisposableStack()),
  };

  const refusals: string[] = [];
  const artifacts = template.outputArtifacts.flatMap((artifact, index) => {
    try {
      return output(planArtifact(artifact, index, planning));
    } catch (error) {
      refusals.push(blame(artifact.name, error));
      // Otherwise the emissary would wait for us to take it, and send no later one.
      leaveMark(parcelOf(paths, index).receipt);
      return [];
    }
  });
  const mainLogs = logsOf(mainNames(template), true);
  const sidecarLogs = logsOf(template.sidecars, isOn(SIDECAR_LOGS, env, template));
  const ownLogs = logsOf(EXECUTOR_CONTAINERS, isOn(EXECUTOR_LOGS, env, template));
  const all = [...artifacts, ...mainLogs, ...sidecarLogs, ...ownLogs];
  const areLogsOptional = isOn(OPTIONAL_LOGS, env, template);
  const ending = new AbortController();
  for (const each of all) each.prepare();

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
    // Slots are taken in the template's order, which is the order in which the emissary sends.
    const problems = artifacts.map(async (each) => {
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
    if (!areLogsOptional) return problems;
    for (const error of problems) log.warn('failed to archive a log', { error });
    return [];
  }

  async function saveSidecarLogs(): Promise<string[]> {
    if (sidecarLogs.length === 0) return [];
    // Sidecars end when it has left.
    main.release();
    for (const each of sidecarLogs) void each.saveEarly();
    await sidecarsEnded(step, orders.kill);
    return saveLogs(sidecarLogs);
  }

  return {
    saveEarly() {
      const early = mayHaveRun() ? [...artifacts, ...mainLogs, ...sidecarLogs] : [];
      for (const each of early) void keepSaving(each, ending.signal);
    },
    async finish(phase) {
      ending.abort();
      using _beating = main;
      const saved = traced('saveArtifacts', () => saveArtifacts(phase));
      const logged = traced('saveLogs', async () => {
        const [problems] = await Promise.all([saveLogs(mainLogs), saved]);
        return [...problems, ...(await saveSidecarLogs()), ...(await saveLogs(ownLogs))];
      });
      return (await Promise.all([saved, logged])).flat();
    },
    [Symbol.dispose]() {
      ending.abort();
      main.release();
      main[Symbol.dispose]();
    },
  };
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
