import { messageOf } from '../base/errors.ts';
import type { Acknowledgement } from '../channel/execution.ts';
import { leaveNote, STOP_REASON } from '../channel/notes.ts';
import { SIGTERM } from '../osspecific/signals.ts';
import { formatDeadline, NO_DEADLINE, parseExecution, TERMINATE_NOW } from '../pod/execution.ts';
import { Annotation } from './annotation.ts';
import type { Mains } from './mains.ts';
import type { TerminationMessage } from './message.ts';
import type { Step } from './step.ts';

const EXCEEDED = 'Step exceeded its deadline';
const TERMINATED = 'terminated';
/** Timers don't follow the wall clock, which may jump. Short ones also never overflow. */
const LOOK_EVERY_MS = 500;

export interface DeadlineMonitor extends Disposable {
  exceeded: AbortSignal;
}

/** Tells the commands to end once the deadline has passed. The execution annotation can move it. */
export function monitorDeadline(
  step: Step,
  mains: Mains,
  message: TerminationMessage,
): DeadlineMonitor {
  return new Monitor(step, mains, message);
}

class Monitor implements DeadlineMonitor {
  private readonly ending = new AbortController();
  readonly exceeded = this.ending.signal;
  private readonly step: Step;
  private readonly mains: Mains;
  private readonly message: TerminationMessage;
  private readonly annotation: Annotation;
  private deadline: number;
  private timer: NodeJS.Timeout | undefined;

  constructor(step: Step, mains: Mains, message: TerminationMessage) {
    this.step = step;
    this.mains = mains;
    this.message = message;
    this.deadline = step.deadline ?? NO_DEADLINE;
    this.annotation = new Annotation(step, (value, source) => this.obey(value, source));
    this.look();
  }

  [Symbol.dispose](): void {
    clearTimeout(this.timer);
    this.annotation[Symbol.dispose]();
  }

  private look(): void {
    // First, so that an extension that has just come still counts.
    this.annotation.look();
    const left = this.deadline - Date.now();
    if (left <= 0) this.endCommands();
    const pause = left > 0 ? Math.min(left, LOOK_EVERY_MS) : LOOK_EVERY_MS;
    this.timer = setTimeout(() => this.look(), pause);
  }

  private obey(value: string, source: string): Acknowledgement {
    try {
      const message = this.move(parseExecution(value));
      this.step.log.info(message, { source });
      return { accepted: true, message };
    } catch (error) {
      const message = messageOf(error);
      this.step.log.warn('ignoring the execution annotation', { source, error: message });
      return { accepted: false, message };
    }
  }

  private move(deadline: number): string {
    const old = this.deadline;
    if (deadline === TERMINATE_NOW) {
      this.deadline = deadline;
      return 'terminating';
    }
    if (old === TERMINATE_NOW) throw new Error('the step was told to terminate, and stays so');
    if (this.exceeded.aborted) {
      throw new Error(`the step is already ending: its deadline was ${formatDeadline(old)}`);
    }
    if (!this.hasCommands()) throw new Error("the step's commands have already ended");
    this.deadline = deadline;
    return describeMove(old, deadline);
  }

  private endCommands(): void {
    if (this.exceeded.aborted || !this.hasCommands()) return;
    const message = this.deadline === TERMINATE_NOW ? TERMINATED : EXCEEDED;
    this.step.log.info(message, { deadline: formatDeadline(this.deadline) });
    this.message.set('deadline', message);
    const reason = message === TERMINATED ? 'terminated by an operator' : 'stopped at its deadline';
    leaveNote(this.step.paths, STOP_REASON, reason);
    this.mains.signal(SIGTERM, 'pending', 'running');
    this.ending.abort();
  }

  private hasCommands(): boolean {
    return this.mains.named('pending', 'running').length > 0;
  }
}

function describeMove(old: number, deadline: number): string {
  const [from, to] = [formatDeadline(old), formatDeadline(deadline)];
  if (deadline === old) return `deadline stays ${to}`;
  if (old === NO_DEADLINE) return `deadline set to ${to}`;
  if (deadline === NO_DEADLINE) return `deadline of ${from} removed`;
  return `deadline ${deadline > old ? 'extended' : 'shortened'} from ${from} to ${to}`;
}
