// For `control paused`, since a paused step looks like any other to the API server.
import type { Paths } from '../pod/paths.ts';
import { leaveNote, readNote } from './notes.ts';

/** `terms` go on from "is paused". An empty text ends the pause. */
export function notePause(paths: Paths, container: string, terms: string): void {
  leaveNote(paths, `pause-${container}`, terms);
}

export function readPause(paths: Paths, container: string): string {
  return readNote(paths, `pause-${container}`);
}
