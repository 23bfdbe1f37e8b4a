import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { Sender } from '../handover/send.ts';
import type { Host, Launch } from '../osspecific/host.ts';
import { STILL_RUNNING } from '../osspecific/host.ts';
import { SIGTERM } from '../osspecific/signals.ts';
import { EXIT_ERROR, exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { Template } from '../pod/template.ts';
import { Attempt } from './attempt.ts';
import type { Capture } from './capture.ts';
import type { Inbox } from './inbox.ts';
import type { Witness } from './witness.ts';

export interface Job {
  host: Host;
  inbox: Inbox;
  log: Log;
  launch: Launch;
  capture: Capture;
  sender: Sender;
  witness: Witness;
  /** Whether the outputs of a command that was told to stop count as unfinished, whatever its exit code. */
  failsOnStop: boolean;
}

export interface Outcome {
  exitCode: number;
  /** Call this last: it waits for a slow log reader. */
  finishLog: () => void;
}

/** Runs the command until it succeeds, the attempts are used up, or the step is told to end. */
export function runWithRetries(job: Job, template: Template, attempts: number): Outcome {
  for (let left = attempts - 1; ; left--) {
    const outcome = left > 0 ? runOnceOrWarn(job) : runOnce(job);
    if (outcome.exitCode === 0 || left === 0 || job.inbox.isStopping()) return outcome;
    outcome.finishLog();
    if (!job.inbox.waitUntil(() => false, template.retryPauseMs)) return ended(outcome.exitCode);
  }
}

export function ended(exitCode: number): Outcome {
  return { exitCode, finishLog: () => {} };
}

function runOnceOrWarn(job: Job): Outcome {
  try {
    return runOnce(job);
  } catch (error) {
    job.log.warn('the command could not start', { error: messageOf(error) });
    return ended(EXIT_ERROR);
  }
}

function runOnce(job: Job): Outcome {
  if (job.capture.writesFiles()) job.log.info('capturing logs', {});
  job.witness.begin();
  const command = job.host.start(job.launch, job.capture.observed);
  const attempt = new Attempt(job.host, job.inbox, command, (kind) => job.capture.tap(kind));
  let wasRunning = true;
  let wasStopped = false;
  const exitCode = attempt.run(() => {
    // A stop that reaches only what the command left behind is not why it ended.
    if (wasRunning) {
      job.witness.whileRunning();
      wasRunning = command.exitCode() === STILL_RUNNING;
      wasStopped = !wasRunning && job.failsOnStop && job.inbox.mayBeStopping();
    }
    return job.sender.whileRunning(job.inbox.isStopping(), !wasRunning);
  });
  job.witness.end(exitCode, command.wasSignalled());
  job.sender.noteEnd(exitCode, command.wasSignalled());
  job.log.debug('the command ended', { exitCode: String(exitCode) });
  // It may have ended between two turns.
  if (wasRunning) wasStopped = job.failsOnStop && job.inbox.mayBeStopping();
  const isUnfinished = exitCode === 0 && wasStopped;
  if (isUnfinished) job.witness.endUnfinished();
  return {
    exitCode: isUnfinished ? exitCodeOfSignal(SIGTERM) : exitCode,
    finishLog: () => attempt.finishLog(),
  };
}
