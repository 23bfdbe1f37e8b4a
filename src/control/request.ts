// What an operator may ask for. All of it is checked before the first request.
import { parseDuration } from '../base/duration.ts';
import { quote } from '../base/errors.ts';
import { parseTime } from '../base/time.ts';
import { NO_DEADLINE } from '../pod/execution.ts';
import type { Scope } from './pod.ts';

const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;
const LAST_TIME = Date.parse('9999-12-31T23:59:59Z');

/** Names go into selectors, where a comma or an empty name would choose other pods. */
export function checkScope(scope: Scope): Scope {
  for (const [kind, name] of Object.entries(scope)) {
    if (name === undefined || OBJECT_NAME.test(name)) continue;
    throw new Error(`${quote(name)} is not the name of a ${kind}`);
  }
  return scope;
}

/** For commands that end steps, which never take a whole namespace. */
export function checkNarrowScope(scope: Scope): Scope {
  if (scope.workflow === undefined && scope.pod === undefined) {
    throw new Error('name a workflow, or one of its pods with --pod');
  }
  return checkScope(scope);
}

export function parseNewDeadline(text: string): number {
  if (text === 'none') return NO_DEADLINE;
  if (!/^(\+|\d{4}-)/.test(text)) {
    throw new Error(`${quote(text)} is not a deadline such as +2h, 2030-01-02T15:04:05Z or none`);
  }
  const now = Date.now();
  const time = text.startsWith('+')
    ? Math.ceil((now + parseDuration('the deadline', text)) / 1000) * 1000
    : parseTime('the deadline', text);
  if (time < now) throw new Error(`${quote(text)} has passed: to end a step now, use terminate`);
  if (time > LAST_TIME) throw new Error(`${quote(text)} is too far off: for no deadline, use none`);
  return time;
}
