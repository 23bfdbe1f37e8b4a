// Small facts that the executor's containers leave for messages and figures. Losing one fails nothing.
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';

/** Why `wait` tells the commands to end. */
export const STOP_REASON = 'stop-reason';
/** That `kill` told the step to end, as the controller and `control` do, and the kubelet never does. */
export const STOP_ORDER = 'stop-order';
/** That `wait` was told to end while a command still ran. */
export const POD_STOPPING = 'pod-stopping';
/** Which output artifacts were saved and which lost. */
export const OUTPUTS_FATE = 'outputs-fate';
/** How many seconds the input artifacts took. */
export const LOADING_TIME = 'loading-time';
/** For the user's containers, which the controller doesn't tell. */
export const POD_NAME = 'pod-name';

export function leaveNote(paths: Paths, name: string, text: string): void {
  try {
    sharedVolume(paths).publish(`${paths.shared}/${name}`, Buffer.from(text), 0o644);
  } catch {
    // The disk is full.
  }
}

export function noteLoadingTime(paths: Paths, startedAt: number): void {
  leaveNote(paths, LOADING_TIME, String((performance.now() - startedAt) / 1000));
}

/** Empty if there is none. */
export function readNote(paths: Paths, name: string): string {
  return sharedVolume(paths).text(`${paths.shared}/${name}`);
}
