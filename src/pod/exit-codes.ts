/** Any error of the executor's own. */
export const EXIT_ERROR = 64;
/** The supervisor of an init-less pod failed, or its inputs couldn't be linked. */
export const EXIT_SUPERVISOR = 65;
/** `init` or `wait` can't start: a bad template, deadline or API configuration. */
export const EXIT_BAD_START = 2;
export const EXIT_NO_POD_NAME = 1;

/** An error for which the contract names an exit code. */
export class ExitError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** Takes an Error, because in the shim an `unknown` argument forgets its class. */
export function exitCodeOf(error: Error): number {
  return error instanceof ExitError ? error.exitCode : EXIT_ERROR;
}

export function exitCodeOfSignal(signal: number): number {
  return 128 + signal;
}
