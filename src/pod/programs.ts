// How the shim and the Node program find each other on Linux. Neither reaches a user's command.

/** The shim's PID. The Node program sends it SIGURG once it can take signals. */
export const LAUNCHER_VARIABLE = 'ARGOEXEC_LAUNCHER';
/** The Node program's path, for a shim that it unpacked. */
export const FULL_PROGRAM_VARIABLE = 'ARGOEXEC_FULL_PROGRAM';
/** Set for a second run of `resource`, which only reports what the killed first one could not. */
export const AFTER_KILL_VARIABLE = 'ARGOEXEC_AFTER_KILL';

/** Ends the message about a command that we lack. */
export const NEWER_CONTROLLER =
  "Argo's controller may be newer than this executor: upgrade argoexec-ts, or set executor.image (or the controller's --executor-image) back to Argo's own argoexec";
