import { reasonOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { handOverParameters, reserveParameterSpace } from '../handover/parameters.ts';
import type { Paths } from '../pod/paths.ts';
import type { Parameter, Template } from '../pod/template.ts';
import { MAIN } from '../pod/template.ts';
import type { Courier } from './courier.ts';

const SNAPSHOT_EVERY_MS = 400;

/** Passes to `wait` the outputs that only this container can reach. It never changes the exit code. */
export class HandOver {
  private readonly paths: Paths;
  private readonly log: Log;
  private readonly courier: Courier;
  private readonly parameters: Parameter[];
  private nextSnapshotAt = 0;

  constructor(paths: Paths, template: Template, container: string, courier: Courier, log: Log) {
    this.courier = courier;
    this.paths = paths;
    this.log = log;
    this.parameters = template.parameters.filter(
      (parameter) => container === MAIN && parameter.path !== '',
    );
    if (this.parameters.length > 0) reserveParameterSpace(paths);
  }

  /** The kubelet's SIGKILL comes without warning, so a stopping step's outputs are copied often. */
  snapshot(): void {
    if (performance.now() < this.nextSnapshotAt) return;
    this.sendParameters('snapshot');
    this.courier.snapshot();
    this.nextSnapshotAt = performance.now() + SNAPSHOT_EVERY_MS;
  }

  finish(): void {
    this.sendParameters('final');
    this.courier.offer();
  }

  private sendParameters(occasion: 'snapshot' | 'final'): void {
    if (this.parameters.length === 0) return;
    try {
      handOverParameters(this.paths, this.parameters, occasion);
    } catch (error) {
      const fields = { error: reasonOf(error) };
      if (occasion === 'final') this.log.warn('failed to hand the parameters over', fields);
    }
  }
}
