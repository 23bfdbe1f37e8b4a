import { messageOf } from '../../base/errors.ts';
import { hasStatus } from '../../kube/api.ts';

export interface Verdict {
  /** `unknown` says that what the check needs couldn't be read. Only `fail` sets the exit code. */
  status: 'ok' | 'warn' | 'fail' | 'unknown';
  message: string;
  fix?: string;
}

/** One line of the report. */
export interface Check extends Verdict {
  check: string;
}

export function ok(message: string): Verdict {
  return { status: 'ok', message };
}

export function warn(message: string, fix: string): Verdict {
  return { status: 'warn', message, fix };
}

export function fail(message: string, fix: string): Verdict {
  return { status: 'fail', message, fix };
}

export function unknown(error: unknown, fix = 'repeat this once that works'): Verdict {
  const isRefused = hasStatus(error, 403);
  return {
    status: 'unknown',
    message: messageOf(error),
    fix: isRefused ? 'run this with the rights of doctor-role.yaml' : fix,
  };
}

/** For what can be done without. */
export function unlessForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
}
