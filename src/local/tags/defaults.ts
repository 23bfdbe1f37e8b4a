// What the controller would know, as for the first attempt at a step of a workflow that has just begun.
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, keysOf, scalarTextOf } from '../../base/json.ts';
import { toJson } from '../../templates/expr/format.ts';
import type { Chosen } from '../choose-step.ts';
import { nameOf } from '../json.ts';
import { kindOf } from '../manifest-file.ts';

export interface RunIdentity {
  uid: string;
  /** From `--namespace`, which wins over the manifest's. */
  namespace: string | undefined;
  startedAt: Date;
}

export function defaultVariables(chosen: Chosen, identity: RunIdentity): [string, string][] {
  const { manifest, spec, calls } = chosen;
  const metadata = field(manifest, 'metadata');
  const name = nameOf(metadata) || `${textAt(metadata, 'generateName')}local`;
  const namespace = identity.namespace ?? (textAt(metadata, 'namespace') || 'default');
  const tasks = calls.map(({ task }) => nameOf(task));
  const time = identity.startedAt.toISOString().replace(/\.\d+/, '');
  const isCron = kindOf(manifest) === 'CronWorkflow';
  const workflow = {
    name,
    namespace,
    uid: identity.uid,
    mainEntrypoint: textAt(spec, 'entrypoint') || nameOf(chosen.template),
    serviceAccountName: textAt(spec, 'serviceAccountName'),
    priority: scalarTextOf(field(spec, 'priority')) || '0',
    duration: '0.000000',
    status: 'Succeeded',
    failures: 'null',
    scheduledTime: time,
    creationTimestamp: time,
    ...prefixed('creationTimestamp', { RFC3339: time, ...timeParts(identity.startedAt) }),
    ...marks('labels', metadata, field(spec, 'workflowMetadata')),
    ...marks('annotations', metadata, field(spec, 'workflowMetadata')),
  };
  const last = calls.at(-1);
  return Object.entries({
    ...prefixed('workflow', workflow),
    ...prefixed('lastRetry', { exitCode: '0', status: '', duration: '0', message: '' }),
    ...(isCron && prefixed('cronworkflow', { name, namespace, failed: '0', succeeded: '0' })),
    ...(last && {
      [isPresent(field(last.caller, 'dag')) ? 'tasks.name' : 'steps.name']: nameOf(last.task),
    }),
    'pod.name': name,
    'node.name': [name, ...tasks].join('.'),
    retries: '0',
  });
}

function prefixed(prefix: string, values: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [`${prefix}.${key}`, value]),
  );
}

function marks(kind: 'labels' | 'annotations', ...holders: Json[]): Record<string, string> {
  const entries = holders.flatMap((holder) =>
    keysOf(field(holder, kind)).map(
      (key) => [key, scalarTextOf(jsonAt(holder, kind, key))] as const,
    ),
  );
  const json = toJson(new Map(entries));
  return { [kind]: json, ...prefixed(kind, { ...Object.fromEntries(entries), json }) };
}

/** By strftime's letters, in UTC. */
function timeParts(time: Date): Record<string, string> {
  const [Y = '', m = '', d = '', H = '', M = '', S = ''] = time.toISOString().split(/\D/);
  const word = (options: Intl.DateTimeFormatOptions): string =>
    time.toLocaleString('en-US', { ...options, timeZone: 'UTC' });
  const [A, B] = [word({ weekday: 'long' }), word({ month: 'long' })];
  const hour = time.getUTCHours();
  return {
    Y,
    m,
    d,
    H,
    M,
    S,
    A,
    B,
    a: A.slice(0, 3),
    b: B.slice(0, 3),
    y: Y.slice(2),
    I: String(hour % 12 || 12).padStart(2, '0'),
    p: hour < 12 ? 'AM' : 'PM',
    s: String(Math.floor(time.getTime() / 1000)),
    L: '.000',
    Z: 'UTC',
    z: '+0000',
  };
}
