import { countdown, every } from '../base/timers.ts';
import { leaveNote, POD_STOPPING } from '../channel/notes.ts';
import { SIGKILL, SIGTERM } from '../osspecific/signals.ts';
import type { Outputs } from '../taskresult/report.ts';
import type { Mains } from './mains.ts';
import { collectValues } from './outputs/values.ts';
import type { Step } from './step.ts';

const SAVE_EVERY_MS = 500;
/** For an emissary to kill its command and hand the outputs over. */
const HAND_OVER_MS = 2000;
/** The controller's `kill 9 1` reaches the containers one after another. */
const KILL_ROUND_MS = 500;

/**
 * Gives commands that still run their grace period. The kubelet may kill us at any moment of it,
 * so whatever is within reach is reported at once, and again whenever it changes.
 */
export async function windDown(
  step: Step,
  mains: Mains,
  report: (values: Outputs) => void,
  kill: AbortSignal,
): Promise<void> {
  // One that starts after all must not run its command with nobody to save the outputs.
  mains.signal(SIGTERM, 'pending');
  const running = mains.named('running');
  if (running.length === 0) return;
  leaveNote(step.paths, POD_STOPPING, 'true');
  step.log.info('told to end; waiting for the commands', { containers: running.join(',') });

  const save = (): void => report(collectValues(step, mains.phaseOfMain()).outputs);
  save();
  using _saving = every(SAVE_EVERY_MS, save);
  using grace = countdown(step.graceMs);
  if (await mains.untilNoneRuns(grace.signal, kill)) return;

  if (!kill.aborted) mains.signal(SIGKILL, 'running');
  using last = countdown(kill.aborted ? KILL_ROUND_MS : HAND_OVER_MS);
  if (await mains.untilNoneRuns(last.signal)) return;
  step.log.warn('no longer waiting for containers that still run', {
    containers: mains.named('running').join(','),
  });
}
