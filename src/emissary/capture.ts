import { readTextOrEmpty } from '../base/files.ts';
import { LogWriter } from '../channel/logs.ts';
import { StdoutTailWriter } from '../channel/stdout-tail.ts';
import type { Observed } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import { writeTerminationLog } from '../pod/termination-log.ts';
import { Mask, masked, Patterns } from './mask.ts';
import type { Tap } from './relay.ts';
import { untouched } from './relay.ts';
import { StderrTail } from './stderr-tail.ts';

export interface Keeping {
  result: boolean;
  stderr: boolean;
  /** The container under whose name all output is archived. Empty if it isn't. */
  logOf: string;
  /** Masked everywhere but in the result. */
  secrets: Buffer[];
}

/** What is kept of the command's output, across all attempts. */
export class Capture {
  readonly observed: Observed;
  private readonly paths: Paths;
  private readonly result: StdoutTailWriter | undefined;
  private readonly log: LogWriter | undefined;
  private readonly stderr: StderrTail | undefined;
  private readonly secrets: Patterns | undefined;

  constructor(paths: Paths, keeping: Keeping) {
    const keepsLog = keeping.logOf !== '';
    const needsAll = keepsLog || keeping.secrets.length > 0;
    this.paths = paths;
    this.observed = { stdout: keeping.result || needsAll, stderr: keeping.stderr || needsAll };
    this.result = keeping.result ? new StdoutTailWriter(paths) : undefined;
    this.log = keepsLog ? new LogWriter(paths, keeping.logOf) : undefined;
    this.stderr = keeping.stderr ? new StderrTail() : undefined;
    this.secrets = keeping.secrets.length > 0 ? new Patterns(keeping.secrets) : undefined;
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
        return this.keep(kind, mask === undefined ? data : mask.push(data));
      },
      canRelease: () => mask !== undefined && mask.canRelease(),
      release: () => this.keep(kind, mask === undefined ? Buffer.alloc(0) : mask.release()),
      finish: () => this.keep(kind, mask === undefined ? Buffer.alloc(0) : mask.finish()),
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

  private keep(kind: string, shown: Buffer): Buffer {
    if (this.log !== undefined) this.log.append(shown);
    if (kind === 'stderr' && this.stderr !== undefined) this.stderr.append(shown);
    return shown;
  }
}
