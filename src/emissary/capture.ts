import { readTextOrEmpty } from '../base/files.ts';
import { LogWriter } from '../channel/logs.ts';
import { StdoutTailWriter } from '../channel/stdout-tail.ts';
import type { Observed } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import { writeTerminationLog } from '../pod/termination-log.ts';

// The limits of Kubernetes' own FallbackToLogsOnError, with fewer lines: this shows on a node.
const MESSAGE_BYTES = 2048;
const MESSAGE_LINES = 20;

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
  private readonly keepsStderr: boolean;
  private stderrTail: Buffer = Buffer.alloc(0);
  private isStderrCut = false;

  constructor(paths: Paths, keeping: Keeping) {
    const keepsLog = keeping.logOf !== '';
    this.paths = paths;
    this.keepsStderr = keeping.stderr;
    this.observed = { stdout: keeping.result || keepsLog, stderr: keeping.stderr || keepsLog };
    this.result = keeping.result ? new StdoutTailWriter(paths) : undefined;
    this.log = keepsLog ? new LogWriter(paths, keeping.logOf) : undefined;
  }

  writesFiles(): boolean {
    return this.result !== undefined || this.log !== undefined;
  }

  observe(kind: string, data: Buffer): void {
    if (kind === 'stdout' && this.result !== undefined) this.result.append(data);
    if (kind !== 'stdin' && this.log !== undefined) this.log.append(data);
    if (kind === 'stderr' && this.keepsStderr) {
      const joined = Buffer.concat([this.stderrTail, data]);
      if (joined.length > MESSAGE_BYTES) this.isStderrCut = true;
      this.stderrTail = joined.subarray(Math.max(0, joined.length - MESSAGE_BYTES));
    }
  }

  /** Makes the last lines of stderr the termination message, unless the command left its own. */
  explainFailure(): void {
    const lines = this.stderrTail.toString().trim().split('\n');
    if (this.isStderrCut && lines.length > 1) lines.shift();
    const message = lines.slice(-MESSAGE_LINES).join('\n');
    if (message !== '' && readTextOrEmpty(this.paths.terminationLog) === '') {
      writeTerminationLog(this.paths, message);
    }
  }
}
