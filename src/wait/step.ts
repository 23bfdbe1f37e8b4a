import type { Destination } from '../artifacts/save/destination.ts';
import type { Log } from '../base/log.ts';
import type { Paths } from '../pod/paths.ts';
import type { Features } from '../pod/settings.ts';
import type { Template } from '../pod/template.ts';
import type { StoreContext } from '../stores/store.ts';

/** A step, as `wait` knows it. */
export interface Step {
  template: Template;
  paths: Paths;
  wantsResult: boolean;
  log: Log;
  /** In milliseconds since 1970. */
  deadline: number | undefined;
  graceMs: number;
  progress: ProgressSettings | undefined;
  features: Features;
  /** Its signal never fires, since no upload is cut short. */
  stores: StoreContext;
  /** False if the commands were never let run, so that there are logs at most. */
  mayHaveRun?: () => boolean;
  /** Only for a run outside a pod. */
  repository?: LocalRepository;
  /** What the controller tells a pod of itself. */
  attempt?: { nodeId: string; workflowUid: string };
  /** Absent where the step has no pod. */
  pod?: PodReader;
}

/** A folder that stands in for the artifact repository. */
export interface LocalRepository {
  destination: (key: string) => Destination;
  /** Checkpoints and caches go under it. */
  folder: string;
  /** The outputs whose paths hold files that no checkpoint may replace. */
  occupied: string[];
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
