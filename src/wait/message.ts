import { quote } from '../base/errors.ts';
import { every } from '../base/timers.ts';
import { leaveNote, OUTPUTS_FATE } from '../channel/notes.ts';
import { describeSuddenEnd, readSample } from '../channel/samples.ts';
import { mainNames } from '../pod/template.ts';
import { writeTerminationLog } from '../pod/termination-log.ts';
import type { Mains } from './mains.ts';
import type { Outcome } from './outputs/outcome.ts';
import { describeFaults, summarizeArtifacts } from './outputs/outcome.ts';
import type { Step } from './step.ts';

const NOTE_EVERY_MS = 250;

type Part = 'deadline' | 'killed' | 'unsaved' | 'outputs';

/** The termination message of `wait`, kept current in case it is killed. An error of ours replaces it. */
export class TerminationMessage {
  private readonly step: Step;
  private readonly parts = { deadline: '', killed: '', unsaved: '', outputs: '' };

  constructor(step: Step) {
    this.step = step;
  }

  set(part: Part, text: string): void {
    const { paths, template } = this.step;
    // Argo's executor has only the deadline's message, which a retry expression may count on.
    if (this.parts[part] === text || (template.retryReadsMessage && part !== 'deadline')) return;
    this.parts[part] = text;
    writeTerminationLog(paths, Object.values(this.parts).filter(Boolean).join('; '));
  }

  /** After SIGTERM the kubelet may kill us at any moment, so the message says ahead what that would lose. */
  warnOfUnsaved(unsaved: () => string[], stop: AbortSignal): Disposable {
    const noting = new DisposableStack();
    const note = (): void => {
      const names = unsaved().map(quote).join(', ');
      this.set('unsaved', names && `killed before it could save the last state of ${names}`);
    };
    const begin = (): void => {
      if (noting.disposed) return;
      note();
      noting.defer(() => this.set('unsaved', ''));
      noting.use(every(NOTE_EVERY_MS, note));
    };
    if (stop.aborted) begin();
    else stop.addEventListener('abort', begin);
    return noting;
  }

  /** Gives what the last sample tells of each container that died with its emissary, and what is left to resume from. */
  tellOfKilled(mains: Mains, checkpoints: string[]): string[] {
    const { paths, features, log } = this.step;
    const killed = mains.named('lost').flatMap((container) => {
      const sample = features.explain ? readSample(paths, container) : undefined;
      const end = sample && describeSuddenEnd(sample);
      log.warn('a container was killed before it could report an exit code', {
        container,
        ...(end && { end }),
      });
      return end ? `${container} was ${end}` : [];
    });
    if (features.explain && mains.phaseOfMain() === 'lost') killed.push(...checkpoints);
    this.set('killed', killed.join('; '));
    return killed;
  }

  /** Gives the faults that fail the step. The others are warnings. */
  tellOfOutcomes(outcomes: Outcome[], mains: Mains): string[] {
    const { paths, template, features, log } = this.step;
    const isFatal = ({ kind, plan }: Outcome): boolean =>
      kind === 'lost' &&
      (plan.kind === 'artifact' || (plan.kind === 'log' && !features.optionalLogs));
    const warnings = describeFaults(outcomes.filter((each) => !isFatal(each)));
    for (const error of warnings) log.warn('an output was not saved as planned', { error });
    this.set('outputs', warnings.join('; '));
    const hasFailed = mainNames(template).some((container) => mains.exitCodeOf(container) !== 0);
    const fate = features.explain && hasFailed ? summarizeArtifacts(outcomes) : '';
    // For the message of a container that has stayed for its uploads.
    if (fate !== '') leaveNote(paths, OUTPUTS_FATE, fate);
    return describeFaults(outcomes.filter(isFatal));
  }
}
