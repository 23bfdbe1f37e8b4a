import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { textAt } from '../../base/json-path.ts';
import { hasStatus } from '../../kube/api.ts';
import type { Cluster } from '../cluster.ts';
import { PREFIX } from '../metadata.ts';
import { mapSome } from '../row.ts';
import type { Outcome, Step } from './outcome.ts';
import { readOutcome } from './outcome.ts';
import type { VerifyRequest } from './setting.ts';
import type { Template } from './templates.ts';
import { VOLUME } from './templates.ts';

const LOOK_EVERY_MS = 1000;
const UNTAKEN_MS = 45_000;
/** A pod with such a message gets one more try of the kubelet's. */
const CANT_START = /ErrImage|ImagePullBackOff|InvalidImageName|CreateContainer/;
const CANT_START_MS = 15_000;
const ENDING_MS = 45_000;
/** The controller clears up after a `verify` that was killed. */
const TTL_SECONDS = 3600;

export interface Job {
  name: string;
  templates: Template[];
  stopWhen?: ((first: Step) => boolean) | undefined;
}

/** The workflows of one run of `verify`. It needs `create`, `get`, `patch` and `delete` on them. */
export class Workflows {
  /** The start of each one's name. */
  readonly run = `argoexec-verify-${randomBytes(4).toString('hex')}`;
  /** By name. Each is here from before it is submitted, in case the answer is lost. */
  readonly all = new Map<string, { uid: string; last?: Outcome }>();
  private readonly cluster: Cluster;
  private readonly request: VerifyRequest;

  constructor(cluster: Cluster, request: VerifyRequest) {
    this.cluster = cluster;
    this.request = request;
  }

  /** Submits a workflow, and follows it to its end or until it is given up. */
  async see({ name: suffix, templates, stopWhen }: Job, signal: AbortSignal): Promise<Outcome> {
    signal.throwIfAborted();
    const name = `${this.run}-${suffix}`;
    await this.submit(name, templates);
    const startedAt = performance.now();
    let [stuckSince, isStopped] = [Infinity, false];
    for (;;) {
      await sleep(LOOK_EVERY_MS, undefined, { signal });
      const outcome = await this.look(name);
      if (!outcome) throw new Error(`somebody else deleted the workflow ${name}`);
      if (outcome.isCompleted) return outcome;
      if (!isStopped && outcome.steps.first && stopWhen?.(outcome.steps.first)) {
        isStopped = true;
        await this.shutDown(name, 'Stop');
      }
      const now = performance.now();
      stuckSince = CANT_START.test(outcome.message) ? Math.min(stuckSince, now) : Infinity;
      const reason =
        (now - stuckSince > CANT_START_MS && "a pod can't start") ||
        (outcome.phase === '' &&
          now - startedAt > UNTAKEN_MS &&
          'no controller took the workflow') ||
        (now - startedAt > this.request.limitMs && "the workflow didn't end in time");
      if (!reason) continue;
      await this.shutDown(name, 'Terminate');
      return {
        ...outcome,
        phase: 'Unfinished',
        message: [reason, outcome.message].filter(Boolean).join(': '),
      };
    }
  }

  /** Ends those that still run, since their pods would otherwise write to the store after the clean-up. */
  async endAll(): Promise<void> {
    const running = [...this.all]
      .filter(([, { last }]) => !last?.isCompleted)
      .map(([name]) => name);
    await mapSome(running, (name) => this.shutDown(name, 'Terminate'));
    await this.until(running, (outcome) => !outcome || outcome.isCompleted || outcome.phase === '');
  }

  /** With their pods. Gives the names of those that are still there. */
  async remove(names: string[]): Promise<string[]> {
    const options = { propagationPolicy: 'Foreground' };
    await mapSome(names, (name) =>
      this.cluster.request('DELETE', this.path(name), options).catch(unlessGone),
    );
    return this.until(names, (outcome) => !outcome);
  }

  private async submit(name: string, templates: Template[]): Promise<void> {
    const { serviceAccount, instanceId, isWindows, keepsFailed, limitMs } = this.request;
    const workflow = {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Workflow',
      metadata: {
        name,
        labels: { 'argoexec-ts/verify': this.run, [`${PREFIX}/controller-instanceid`]: instanceId },
      },
      spec: {
        entrypoint: templates[0]?.name,
        onExit: templates.find((each) => each.name === 'exit')?.name,
        templates,
        volumes: [VOLUME],
        serviceAccountName: serviceAccount,
        nodeSelector: { 'kubernetes.io/os': isWindows ? 'windows' : 'linux' },
        // A default of the cluster's would hold the workflow's deletion.
        artifactGC: { strategy: 'Never' },
        activeDeadlineSeconds: Math.ceil((2 * limitMs) / 1000),
        ttlStrategy: keepsFailed ? undefined : { secondsAfterCompletion: TTL_SECONDS },
      },
    };
    this.all.set(name, { uid: '' });
    await this.cluster
      .request('POST', this.cluster.path('workflows'), workflow)
      .catch((error: unknown) => {
        // The first try's answer was lost.
        if (hasStatus(error, 409)) return;
        if (hasStatus(error, 403) || hasStatus(error, 404)) this.all.delete(name);
        throw error;
      });
  }

  private async look(name: string): Promise<Outcome | undefined> {
    const json = await this.cluster.find('workflows', name);
    if (!json) return undefined;
    const last = readOutcome(json);
    this.all.set(name, { uid: textAt(json, 'metadata', 'uid'), last });
    return last;
  }

  private async shutDown(name: string, shutdown: string): Promise<void> {
    await this.cluster.request('PATCH', this.path(name), { spec: { shutdown } }).catch(unlessGone);
  }

  /** Gives those of which `isDone` didn't come true in time. */
  private async until(names: string[], isDone: (outcome?: Outcome) => boolean): Promise<string[]> {
    const endAt = performance.now() + ENDING_MS;
    for (let left = names; ; await sleep(LOOK_EVERY_MS)) {
      const outcomes = await mapSome(left, (name) => this.look(name));
      left = left.filter((_name, at) => !isDone(outcomes[at]));
      if (left.length === 0 || performance.now() > endAt) return left;
    }
  }

  private path(name: string): string {
    return this.cluster.path('workflows', name);
  }
}

function unlessGone(error: unknown): void {
  if (!hasStatus(error, 404)) throw error;
}
