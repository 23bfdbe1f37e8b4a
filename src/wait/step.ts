import type { Attempt } from '../artifacts/checkpoint/locate.ts';
import type { Destination } from '../artifacts/save/destination.ts';
import type { Log } from '../base/log.ts';
import type { Features } from '../pod/settings.ts';
import type { StoreContext } from '../stores/store.ts';
import type { OutputSource } from './outputs/values.ts';

/** A step, as `wait` knows it. */
export interface Step extends OutputSource {
  log: Log;
  /** In milliseconds since 1970. */
  deadline: number | undefined;
  graceMs: number;
  progress: ProgressSettings | undefined;
  features: Features;
  /** Its signal never fires, since no upload is cut short. */
  stores: StoreContext;
  hasPluginSidecars: boolean;
  /** False if the commands were never let run, so that there are logs at most. */
  mayHaveRun?: () => boolean;
  /** For a run outside a pod: the place of an output that has no location, by its file's name or key. */
  fallback?: (name: string) => Destination;
  /** For a run outside a pod: the place of checkpoints that have no store. */
  checkpointFolder?: string;
  /** For a run outside a pod: the outputs whose paths hold files that no checkpoint may replace. */
  occupied?: string[];
  attempt?: Attempt;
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
