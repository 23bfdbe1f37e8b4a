import { field, isObject, isPresent, parseJson, textOf } from '../base/json.ts';
import { parseTime, ZERO_TIME } from '../base/time.ts';

export const EXECUTION_ANNOTATION = 'workflows.argoproj.io/execution';
/** In the annotation, unlike in `ARGO_DEADLINE`, the zero time ends the step. */
export const TERMINATE_NOW = ZERO_TIME;
export const NO_DEADLINE = Infinity;

/** The deadline in the annotation's value, in milliseconds since 1970. */
export function parseExecution(text: string): number {
  const json = parseJson('the execution annotation', text);
  if (!isObject(json.value)) throw new Error(`${json.at} must be an object`);
  const deadline = field({ ...json, at: `${json.at}'s ` }, 'deadline');
  return isPresent(deadline) ? parseTime(deadline.at, textOf(deadline)) : NO_DEADLINE;
}

export function formatExecution(deadline: number): string {
  return JSON.stringify(deadline === NO_DEADLINE ? {} : { deadline: formatDeadline(deadline) });
}

export function formatDeadline(deadline: number): string {
  return deadline === NO_DEADLINE ? 'none' : new Date(deadline).toISOString().replace('.000', '');
}
