import { isObject } from '../../base/json.ts';

type Fields = Record<string, unknown>;

/** Conditions that are bad when true, as a Job's `Failed` is, and when false, as a Pod's `Ready` is. */
const BAD = /fail|error|stalled|degraded/i;
const GOOD = /^(Succeeded|Completed?|Progressing|Ready|Synced)$/;
const LONGEST = 1000;

/** What an object's status gives as the cause of its failure. Empty if it gives none. */
export function reasonOfFailure(object: unknown): string {
  const status = statusOf(object);
  const conditions = listAt(status.conditions).reverse();
  const containers = [...listAt(status.initContainerStatuses), ...listAt(status.containerStatuses)];
  const candidates = [
    ...conditions.filter((each) => each.status === 'True' && BAD.test(String(each.type))),
    status,
    // Where a SparkApplication has it.
    fieldsOf(status.applicationState),
    ...containers
      .map(({ state }) => fieldsOf(fieldsOf(state).terminated))
      .filter((end) => end.exitCode),
    ...conditions.filter((each) => each.status === 'False' && GOOD.test(String(each.type))),
  ];
  return (candidates.map(wordsOf).find((words) => words !== '') ?? '').slice(0, LONGEST);
}

/** By the convention of Jobs and of Kubeflow's kinds, whatever the step's own conditions say. */
export function saysThatItFailed(object: unknown): boolean {
  const { conditions, phase } = statusOf(object);
  const isFailure = ({ type, status }: Fields): boolean => type === 'Failed' && status === 'True';
  return phase === 'Failed' || listAt(conditions).some(isFailure);
}

function wordsOf({ reason, message, errorMessage, error }: Fields): string {
  return [reason, message, errorMessage, error]
    .filter((part) => typeof part === 'string' && part.trim() !== '')
    .join(': ')
    .replace(/\s+/g, ' ')
    .trim();
}

/** A custom resource may have any type under any name, so nothing here throws. */
function statusOf(object: unknown): Fields {
  return fieldsOf(fieldsOf(object).status);
}

function fieldsOf(value: unknown): Fields {
  return isObject(value) ? value : {};
}

function listAt(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fieldsOf) : [];
}
