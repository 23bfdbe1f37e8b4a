import { existsSync } from 'node:fs';
import { messageOf } from '../base/errors.ts';
import { readTextOrEmpty } from '../base/files.ts';
import { parseJson, textOf } from '../base/json.ts';
import type { Acknowledgement } from '../channel/execution.ts';
import { answerHandOvers } from '../channel/execution.ts';
import { EXECUTION_ANNOTATION } from '../pod/execution.ts';
import type { PodReader, Step } from './step.ts';

/** Takes a new value of the annotation. `source` is for the log. */
export type Obey = (value: string, source: string) => Acknowledgement;

/** Gathers the execution annotation from its three sources: the file, the API and an exec. */
export class Annotation implements Disposable {
  private readonly step: Step;
  private readonly obey: Obey;
  private readonly isMounted: boolean;
  private lineInFile = '';
  /** Values that came by a faster way. The file lags, and must not bring an old one back. */
  private aheadOfFile: string[] = [];
  private handOvers = 0;
  private lastProblem = '';

  constructor(step: Step, obey: Obey) {
    this.step = step;
    this.obey = obey;
    this.isMounted = existsSync(step.paths.annotations);
    if (step.pod) void this.followSignals(step.pod);
  }

  look(): void {
    try {
      if (this.isMounted) this.readFile();
      answerHandOvers(this.step.paths, ({ value, replaces }) => {
        this.handOvers++;
        if (replaces !== this.aheadOfFile.at(-1)) this.aheadOfFile.push(replaces);
        return this.obeyAheadOfFile(value, 'exec');
      });
    } catch (error) {
      // A lasting fault would otherwise be logged twice a second.
      if (messageOf(error) !== this.lastProblem) this.complain(error);
      this.lastProblem = messageOf(error);
    }
  }

  [Symbol.dispose](): void {
    void this.step.pod?.signals.return?.();
  }

  private readFile(): void {
    const prefix = `${EXECUTION_ANNOTATION}=`;
    const lines = readTextOrEmpty(this.step.paths.annotations).split('\n');
    const line = lines.find((candidate) => candidate.startsWith(prefix));
    if (line === undefined || line === this.lineInFile) return;
    this.lineInFile = line;
    const value = textOf(parseJson("the annotation's line", line.slice(prefix.length)));
    const known = this.aheadOfFile.indexOf(value);
    this.aheadOfFile = known < 0 ? [] : this.aheadOfFile.slice(known + 1);
    if (known < 0) this.obey(value, 'file');
  }

  private async followSignals(pod: PodReader): Promise<void> {
    for await (const _signal of pod.signals) {
      try {
        const before = this.handOvers;
        const value = await pod.readAnnotation(EXECUTION_ANNOTATION);
        if (value === '') this.step.log.info('the pod has no execution annotation', {});
        // What was handed over during the request is newer than its answer.
        else if (this.handOvers === before) this.obeyAheadOfFile(value, 'API');
      } catch (error) {
        this.complain(error);
      }
    }
  }

  private obeyAheadOfFile(value: string, source: string): Acknowledgement {
    if (value !== this.aheadOfFile.at(-1)) this.aheadOfFile.push(value);
    return this.obey(value, source);
  }

  private complain(error: unknown): void {
    this.step.log.warn('failed to read the execution annotation; the deadline stays', {
      error: messageOf(error),
    });
  }
}
