import { messageOf } from '../base/errors.ts';
import { hasStatus } from '../kube/api.ts';
import { SIGKILL, SIGTERM } from '../osspecific/signals.ts';
import { TERMINATE_NOW } from '../pod/execution.ts';
import type { Cluster } from './cluster.ts';
import { killCommand } from './kill-command.ts';
import type { Monitors } from './monitors.ts';
import type { Container, Pod } from './pod.ts';
import { commandsEnded } from './pod.ts';
import type { Outcome } from './row.ts';

/** For a killed command's outputs to be handed over, and for the kubelet to report its end. */
const AFTER_KILL_MS = 10_000;

/**
 * Takes one pod to its end, in the order that keeps its outputs: the commands, then `wait`, then
 * the sidecars, which `wait` may need to reach the network.
 */
export class Ending {
  pod: Pod;
  private readonly cluster: Cluster;
  private readonly monitors: Monitors;
  private readonly done = new Set<string>();
  /** When each container was first told to end. */
  private readonly toldAt = new Map<string, number>();
  private lastProblem = '';

  constructor(cluster: Cluster, monitors: Monitors, pod: Pod) {
    this.cluster = cluster;
    this.monitors = monitors;
    this.pod = pod;
  }

  /** Does what is due for a pod in this state. What fails is noted, and a later measure follows. */
  async advance(pod: Pod): Promise<void> {
    this.pod = pod;
    const running = pod.containers.filter(({ isRunning }) => isRunning);
    const commands = running.filter((container) => pod.mains.includes(container));
    // The kubelet is already ending it.
    if (pod.isDeleted) return;
    if (hasNothingToSave(pod)) await this.deletePending();
    else if (commands.length > 0) await this.endCommands(commands);
    // No more than SIGTERM: it ends the wait for the commands, and never an upload.
    else if (pod.aux?.isRunning) await this.signal(pod.aux, SIGTERM);
    else await this.escalate(running);
  }

  /** `last` is the finished pod, or undefined if it is gone. */
  outcome(last: Pod | undefined): Outcome {
    if (this.done.has('delete')) return { status: 'deleted', message: 'the pod was still Pending' };
    if (last === undefined) return { status: 'ended', message: 'the pod has ended and is gone' };
    const codes = [...last.mains, ...(last.aux ? [last.aux] : [])].flatMap(({ name, end }) =>
      end ? [`${name} exited with ${end.exitCode}`] : [],
    );
    const forced = this.done.has('kubelet') ? ['the kubelet had to stop it'] : [];
    return {
      status: 'ended',
      message: [...codes, ...forced].join(', ') || `the pod is ${last.phase}`,
    };
  }

  unfinished(): Outcome {
    const { containers, aux, phase } = this.pod;
    const names = containers.filter(({ isRunning }) => isRunning).map(({ name }) => name);
    const state =
      aux?.isRunning && commandsEnded(this.pod)
        ? `${aux.name} is still running, and is left to finish any upload`
        : `the pod is still ${phase}${names.length > 0 ? `, with ${names.join(', ')}` : ''}`;
    return { status: 'failed', message: [state, this.lastProblem].filter(Boolean).join(': ') };
  }

  private async deletePending(): Promise<void> {
    const { name, uid, resourceVersion } = this.pod;
    // The version makes this fail if the pod has started since it was read.
    if (await this.cluster.remove('pods', name, { uid, resourceVersion })) this.done.add('delete');
  }

  private async endCommands(commands: Container[]): Promise<void> {
    const { pod, monitors } = this;
    const { aux } = pod;
    if (aux?.isRunning) {
      await this.once('monitor', async () => {
        if (!(await monitors.followsAnnotation(pod, aux))) return;
        await monitors.annotate(pod, TERMINATE_NOW);
        await monitors.handOver(pod, aux, TERMINATE_NOW);
        for (const { name } of pod.mains) this.toldAt.set(name, performance.now());
      });
    }
    await this.escalate(commands);
  }

  private async escalate(containers: Container[]): Promise<void> {
    for (const container of containers) {
      const toldAt = this.toldAt.get(container.name);
      if (toldAt === undefined) {
        this.toldAt.set(container.name, performance.now());
        await this.signal(container, SIGTERM);
        continue;
      }
      const overdueMs = performance.now() - toldAt - this.pod.graceMs;
      if (overdueMs > 0) await this.signal(container, SIGKILL);
      if (overdueMs > AFTER_KILL_MS) await this.callKubelet();
    }
  }

  private async signal(container: Container, signal: number): Promise<void> {
    const target = { pod: this.pod.name, container: container.name };
    await this.once(`${container.name} ${signal}`, () =>
      this.cluster.exec(target, killCommand(this.pod, container, signal)),
    );
  }

  /** Past its deadline, the kubelet sends a real SIGKILL and keeps the pod, with its logs. */
  private async callKubelet(): Promise<void> {
    if (this.done.has('kubelet')) return;
    const patch = { metadata: { uid: this.pod.uid }, spec: { activeDeadlineSeconds: 1 } };
    await this.cluster.request('PATCH', this.cluster.path('pods', this.pod.name), patch);
    this.done.add('kubelet');
  }

  private async once(measure: string, take: () => Promise<unknown>): Promise<void> {
    if (this.done.has(measure)) return;
    this.done.add(measure);
    try {
      await take();
    } catch (error) {
      // A missing permission is no reason for a harsher measure.
      if (hasStatus(error, 403)) throw error;
      // An exec also fails when it ends its own container.
      this.lastProblem = messageOf(error);
    }
  }
}

/** A pod stays Pending while any container waits, even though its command may be running. */
function hasNothingToSave({ phase, mains, aux }: Pod): boolean {
  if (phase !== 'Pending' || mains.some(({ isRunning }) => isRunning)) return false;
  return !(aux?.isRunning && mains.some(({ end }) => end));
}
