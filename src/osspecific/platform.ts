import type { Environment } from '../base/environment.ts';
import type { Paths } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import type { Host, Installer, LifeSigns } from './host.ts';

/** What the Node program needs of an operating system. */
export interface System {
  signs: LifeSigns;
  /** Lets go of this process's signs, where their files can't be deleted otherwise. */
  dropSigns?: () => void;
  /** The name under which `init`'s copy of argoexec can be started from Node. */
  installedName: string;
  /** A result or a parameter, without what a shell puts around a line that it writes. */
  trimValue: (text: string) => string;
  /** A container's path in a form that can be compared and joined: absolute, with `/`. */
  plainPath: (path: string) => string;
  /** Throws if this system can't run the pod. */
  checkPod?: (template: Template, place: Place) => void;
  /** Puts this whole program on the shared volume, where `init` has put only the shim. */
  shareFullProgram: (paths: Paths) => Promise<void>;
  /** Hears what `argoexec kill` and the container runtime say to this process. */
  listen: (place: Place) => StopSignals;
  /**
   * The means for `init`, `emissary` and `kill`. Where those are the shim's work, this process
   * becomes the shim instead, with the same arguments, and the call never returns.
   */
  takeOver: (args: string[], env: Environment) => Promise<NativeTools>;
}

/** The container that this process is the executor of. */
export interface Place {
  paths: Paths;
  container: string;
  env: Environment;
}

export interface StopSignals {
  /** SIGTERM: end soon. */
  stop: AbortSignal;
  /** `kill 9 1`: wait for nothing that can be done without. */
  kill: AbortSignal;
}

export interface NativeTools {
  installer: Installer;
  createHost: (place: Place) => Host;
}
