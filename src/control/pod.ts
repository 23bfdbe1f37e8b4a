import { quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, isPresent, itemsOf, numberOf, textOf } from '../base/json.ts';
import { parseTemplate } from '../channel/template.ts';
import { mainNames, WAIT } from '../pod/template.ts';
import { WORKFLOW_LABEL } from '../taskresult/report.ts';
import type { Cluster } from './cluster.ts';
import type { Metadata } from './metadata.ts';
import { readMetadata, timeAt } from './metadata.ts';

/** What a command is about: a namespace, a workflow, or one of its pods. */
export interface Scope {
  workflow?: string;
  pod?: string;
}

export interface Pod extends Metadata {
  workflow: string;
  /** Empty for an agent or GC pod, which has a `component` instead. */
  nodeId: string;
  component: string;
  isExitHandler: boolean;
  phase: string;
  serviceAccount: string;
  graceMs: number;
  /** When the kubelet stops the pod for its `activeDeadlineSeconds`. */
  activeUntil: number;
  containers: Container[];
  mains: Container[];
  /** `wait` or `supervisor`. Resource and data pods may have neither. */
  aux: Container | undefined;
  /** False if nothing in the pod asks for a pause. */
  mayPause: boolean;
}

export interface Container {
  name: string;
  imageId: string;
  mounts: string[];
  isWrapped: boolean;
  isRunning: boolean;
  end: End | undefined;
  /** The end of the run before a restart. */
  lastEnd: End | undefined;
}

export interface End {
  at: number;
  exitCode: number;
  reason: string;
  message: string;
}

export const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';
const AUX_NAMES = [WAIT, 'supervisor'];

/** A pod's name depends on the controller's `POD_NAMES`, so pods are only ever found by label. */
export async function listPods(cluster: Cluster, scope: Scope, fields?: string): Promise<Pod[]> {
  const fieldSelector = [fields, scope.pod && `metadata.name=${scope.pod}`].filter(Boolean).join();
  return cluster.list('pods', { labelSelector: selectorOf(scope), fieldSelector }, readPod);
}

export function selectorOf({ workflow }: Scope): string {
  return workflow === undefined ? WORKFLOW_LABEL : `${WORKFLOW_LABEL}=${workflow}`;
}

/** The pods of steps: the one that was named, or else all that haven't finished. */
export async function listSteps(cluster: Cluster, scope: Scope): Promise<Pod[]> {
  const pods = await listPods(cluster, scope, scope.pod ? undefined : UNFINISHED);
  const steps = pods.filter((pod) => pod.nodeId !== '');
  if (scope.pod && steps.length === 0) throw noSuchPod(cluster, scope);
  return steps;
}

export function noSuchPod({ namespace }: Cluster, { workflow, pod = '' }: Scope): Error {
  const owner = workflow === undefined ? '' : ` of workflow ${workflow}`;
  return new Error(`no step${owner} has a pod ${quote(pod)} in namespace ${namespace}`);
}

/** The pod as it is now. Undefined if it is gone, even if another has taken its name. */
export async function reread(cluster: Cluster, { name, uid }: Pod): Promise<Pod | undefined> {
  const json = await cluster.find('pods', name);
  const pod = json && readPod(json);
  return pod?.uid === uid ? pod : undefined;
}

export function isFinished({ phase }: Pod): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

export function commandsEnded(pod: Pod): boolean {
  return isFinished(pod) || (pod.mains.length > 0 && pod.mains.every((main) => main.end));
}

export function readPod(json: Json): Pod {
  const metadata = readMetadata(json);
  const [spec, status] = [field(json, 'spec'), field(json, 'status')];
  const statuses = itemsOf(field(status, 'containerStatuses'));
  const containers = itemsOf(field(spec, 'containers')).map((container) =>
    readContainer(container, statuses),
  );
  const names = namesOfMains(spec);
  const component = metadata.labels.get('component') ?? '';
  const activeMs = 1000 * numberOf(field(spec, 'activeDeadlineSeconds')) || Infinity;
  return {
    ...metadata,
    workflow: metadata.labels.get('workflow') ?? '',
    nodeId: component === '' ? (metadata.annotations.get('node-id') ?? '') : '',
    component,
    isExitHandler: metadata.labels.has('on-exit'),
    phase: textAt(status, 'phase'),
    serviceAccount: textAt(spec, 'serviceAccountName'),
    graceMs: 1000 * numberOf(field(spec, 'terminationGracePeriodSeconds')),
    activeUntil: (timeAt(status, 'startTime') || Date.now()) + activeMs,
    containers,
    // Without the template a sidecar passes for a main container, which never harms a step.
    mains: containers.filter(({ name, isWrapped }) => names?.includes(name) ?? isWrapped),
    aux: containers.find(({ name }) => AUX_NAMES.includes(name)),
    // The template may be offloaded, and a variable may come from a ConfigMap.
    mayPause:
      !names || /pause.on.failure|ARGO_DEBUG_PAUSE|"envFrom"/i.test(JSON.stringify(spec.value)),
  };
}

function readContainer(spec: Json, statuses: Json[]): Container {
  const name = textAt(spec, 'name');
  const status = statuses.find((each) => textAt(each, 'name') === name) ?? { value: {}, at: name };
  return {
    name,
    imageId: textAt(status, 'imageID'),
    mounts: itemsOf(field(spec, 'volumeMounts')).map((mount) => textAt(mount, 'mountPath')),
    isWrapped: itemsOf(field(spec, 'command')).map(textOf)[1] === 'emissary',
    isRunning: isPresent(jsonAt(status, 'state', 'running')),
    end: readEnd(jsonAt(status, 'state', 'terminated')),
    lastEnd: readEnd(jsonAt(status, 'lastState', 'terminated')),
  };
}

function readEnd(json: Json): End | undefined {
  if (!isPresent(json)) return undefined;
  return {
    at: timeAt(json, 'finishedAt'),
    exitCode: numberOf(field(json, 'exitCode')),
    reason: textAt(json, 'reason'),
    message: textAt(json, 'message'),
  };
}

/** Undefined if the template is offloaded to a ConfigMap, or can't be read. */
function namesOfMains(spec: Json): string[] | undefined {
  const variable = [
    ...itemsOf(field(spec, 'initContainers')),
    ...itemsOf(field(spec, 'containers')),
  ]
    .flatMap((container) => itemsOf(field(container, 'env')))
    .find((entry) => textAt(entry, 'name') === 'ARGO_TEMPLATE');
  try {
    return variable && mainNames(parseTemplate(textAt(variable, 'value')));
  } catch {
    return undefined;
  }
}
