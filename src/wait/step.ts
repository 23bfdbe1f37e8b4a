import type { Log } from '../base/log.ts';
import type { OutputSource } from './outputs/values.ts';

/** A step, as `wait` knows it. */
export interface Step extends OutputSource {
  log: Log;
  /** In milliseconds since 1970. */
  deadline: number | undefined;
  graceMs: number;
  progress: ProgressSettings | undefined;
  /** Absent where the step has no pod. */
  pod?: PodReader;
}

export interface ProgressSettings {
  file: string;
  readEveryMs: number;
  reportEveryMs: number;
}

/** The step's own pod, in the API. */
export interface PodReader {
  /** Yields once for each SIGUSR2 since the start, which says that the pod has changed. */
  signals: AsyncIterableIterator<unknown>;
  /** Empty if the pod has none by that name. */
  readAnnotation: (name: string) => Promise<string>;
}
