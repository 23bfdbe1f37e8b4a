import type { Paths } from '../pod/paths.ts';
import { writeTerminationLog } from '../pod/termination-log.ts';

type Part = 'deadline' | 'killed' | 'unsaved';

/** The termination message of `wait`, kept current in case it is killed. An error of ours replaces it. */
export class TerminationMessage {
  private readonly paths: Paths;
  private readonly parts: Record<Part, string> = { deadline: '', killed: '', unsaved: '' };

  constructor(paths: Paths) {
    this.paths = paths;
  }

  set(part: Part, text: string): void {
    if (this.parts[part] === text) return;
    this.parts[part] = text;
    writeTerminationLog(this.paths, Object.values(this.parts).filter(Boolean).join('; '));
  }
}
