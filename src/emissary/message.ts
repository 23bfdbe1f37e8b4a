import { readTextOrEmpty } from '../base/files.ts';
import type { Paths } from '../pod/paths.ts';
import { writeTerminationLog } from '../pod/termination-log.ts';

/** A shorter match with the end of our text could be the command's own. */
const LEAST_REMNANT = 4;

/** Our text in the container's termination message. The command's own text always wins. */
export class Message {
  private readonly paths: Paths;
  private ours = '';

  constructor(paths: Paths) {
    this.paths = paths;
  }

  /** Does nothing once the command has changed the file. */
  set(text: string): void {
    if (text === this.ours || readTextOrEmpty(this.paths.terminationLog) !== this.ours) return;
    writeTerminationLog(this.paths, text);
    this.ours = text;
  }

  /** Leaves the file as the command would have left it without us. */
  withdraw(): void {
    if (this.ours === '') return;
    const text = readTextOrEmpty(this.paths.terminationLog);
    const own = withoutOurs(text, this.ours);
    if (own !== text) writeTerminationLog(this.paths, own);
    this.ours = '';
  }
}

/** The command may have appended to our text, or written over its start. */
function withoutOurs(text: string, ours: string): string {
  if (text.startsWith(ours)) return text.slice(ours.length);
  if (Buffer.from(text).length !== ours.length) return text;
  let remnant = 0;
  while (remnant < text.length && text.endsWith(ours.slice(-remnant - 1))) remnant++;
  return remnant < LEAST_REMNANT ? text : text.slice(0, -remnant);
}
