import { messageOf } from '../base/errors.ts';
import { readTextOrEmpty } from '../base/files.ts';
import type { Log } from '../base/log.ts';
import { LogWriter } from '../channel/logs.ts';
import { StdoutTailWriter } from '../channel/stdout-tail.ts';
import type { Observed } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import { writeTerminationLog } from '../pod/termination-log.ts';
import { Mask, masked } from './mask/mask.ts';
import type { Patterns } from './mask/patterns.ts';
import type { Secrets } from './mask/secrets.ts';
import type { Tap } from './relay.ts';
import { untouched } from './relay.ts';
import { StderrTail } from './stderr-tail.ts';

export interface Keeping {
  result: boolean;
  stderr: boolean;
  /** The container under whose name all output is archived. Empty if it isn't. */
  logOf: string;
}

/** What is kept of the command's output, across all attempts. */
export class Capture {
  readonly observed: Observed;
  private readonly paths: Paths;
  private readonly result: StdoutTailWriter | undefined;
  private readonly log: LogWriter | undefined;
  private readonly stderr: StderrTail | undefined;
  /** Masked everywhere but in the result. */
  private readonly secrets: Patterns | undefined;

  constructor(paths: Paths, keeping: Keeping, secrets: Secrets, log: Log) {
    const patterns = secrets.forLog();
    const tail = keeping.stderr ? maskedTail(secrets, patterns, log) : undefined;
    const keepsLog = keeping.logOf !== '';
    const needsAll = keepsLog || patterns !== undefined;
    this.paths = paths;
    this.observed = { stdout: keeping.result || needsAll, stderr: tail !== undefined || needsAll };
    this.result = keeping.result ? new StdoutTailWriter(paths) : undefined;
    this.log = keepsLog ? new LogWriter(paths, keeping.logOf) : undefined;
    this.stderr = tail;
    this.secrets = patterns;
  }

  writesFiles(): boolean {
    return this.result !== undefined || this.log !== undefined;
  }

  /** For one stream of one attempt. */
  tap(kind: string): Tap {
    if (kind === 'stdin') return untouched();
    const mask = this.secrets === undefined ? undefined : new Mask(this.secrets);
    return {
      pass: (data) => {
        if (kind === 'stdout' && this.result !== undefined) this.result.append(data);
        if (kind === 'stderr' && this.stderr !== undefined) this.stderr.append(data);
        return this.keep(mask === undefined ? data : mask.push(data));
      },
      canRelease: () => mask !== undefined && mask.canRelease(),
      release: () => this.keep(mask === undefined ? Buffer.alloc(0) : mask.release()),
      finish: () => this.keep(mask === undefined ? Buffer.alloc(0) : mask.finish()),
    };
  }

  /** The end of stderr. Empty unless that is kept. */
  lastWords(): string {
    return this.stderr === undefined ? '' : this.stderr.text();
  }

  /** In the termination message that the command itself left. */
  maskMessage(): void {
    if (this.secrets === undefined) return;
    const message = readTextOrEmpty(this.paths.terminationLog);
    const safe = masked(this.secrets, message);
    if (safe !== message) writeTerminationLog(this.paths, safe);
  }

  private keep(shown: Buffer): Buffer {
    if (this.log !== undefined) this.log.append(shown);
    return shown;
  }
}

/** Undefined if it can't be masked: a step that didn't ask for masking mustn't fail of it. */
function maskedTail(
  secrets: Secrets,
  ofLog: Patterns | undefined,
  log: Log,
): StderrTail | undefined {
  try {
    return new StderrTail(secrets.masksAll ? ofLog : secrets.forMessage());
  } catch (error) {
    log.warn('the end of stderr stays out of the message', { error: messageOf(error) });
    return undefined;
  }
}
