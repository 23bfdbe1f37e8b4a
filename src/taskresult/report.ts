import { VERSION } from '../base/version.ts';
import type { Part, Share } from './share.ts';
import { WHOLE } from './share.ts';

const PREFIX = 'workflows.argoproj.io';
export const COMPLETED_LABEL = `${PREFIX}/report-outputs-completed`;
export const WORKFLOW_LABEL = `${PREFIX}/workflow`;
/** Tells which executor ran a step, as during a canary. */
const VERSION_LABEL = 'argoexec-ts/version';
const API_VERSION = 'argoproj.io/v1alpha1';

/** A parameter or an artifact, with all the fields that the template gave it. */
export type Reported = { name: string } & Record<string, unknown>;

export interface Outputs {
  parameters?: Reported[];
  artifacts?: Reported[];
  result?: string;
}

/** All that a task result says. */
export interface Report {
  outputs: Outputs;
  progress?: string;
  isComplete: boolean;
}

export interface Identity {
  nodeId: string;
  workflowName: string;
  /** Empty under a v3.4 controller. */
  workflowUid: string;
  podName: string;
  podUid: string;
  instanceId: string;
}

export function taskResultObject(identity: Identity, whole: Report, share = WHOLE): object {
  const report = ownPart(whole, share);
  const { workflowName, workflowUid, podName, podUid } = identity;
  const owner = workflowUid
    ? { apiVersion: API_VERSION, kind: 'Workflow', name: workflowName, uid: workflowUid }
    : { apiVersion: 'v1', kind: 'Pod', name: podName, uid: podUid };
  return {
    apiVersion: API_VERSION,
    kind: 'WorkflowTaskResult',
    metadata: {
      name: identity.nodeId,
      labels: labelsOf(identity, report.isComplete),
      ownerReferences: owner.uid ? [owner] : undefined,
    },
    outputs: hasOutputs(report.outputs) ? report.outputs : undefined,
    progress: report.progress,
  };
}

/** A merge patch that makes a share of any earlier result say just what `report` says. */
export function taskResultPatch(
  identity: Identity,
  report: Report,
  resourceVersion?: string,
  share = WHOLE,
): object {
  const replacing = <T>(part: Part, value: T | undefined): T | null | undefined =>
    share.parts.includes(part) ? (value ?? null) : undefined;
  const outputs = {
    parameters: replacing('parameters', report.outputs.parameters),
    artifacts: replacing('artifacts', report.outputs.artifacts),
    result: replacing('result', report.outputs.result),
  };
  const isComplete = share.ownsLabel() ? report.isComplete : undefined;
  return {
    metadata: { labels: labelsOf(identity, isComplete), resourceVersion },
    outputs: Object.values(outputs).every((value) => value === null) ? null : outputs,
    progress: replacing('progress', report.progress),
  };
}

/** A merge patch of the pod, from which a v3.4 or v3.5 controller reads the same report. */
export function annotationPatch(report: Report, setsCompleted: boolean): object {
  const annotations = {
    [`${PREFIX}/outputs`]: hasOutputs(report.outputs) ? JSON.stringify(report.outputs) : null,
    [`${PREFIX}/progress`]: report.progress,
    [COMPLETED_LABEL]: setsCompleted ? String(report.isComplete) : undefined,
  };
  return { metadata: { annotations } };
}

function ownPart(report: Report, share: Share): Report {
  const own = <T>(part: Part, value: T): T | undefined =>
    share.parts.includes(part) ? value : undefined;
  return {
    outputs: {
      parameters: own('parameters', report.outputs.parameters),
      artifacts: own('artifacts', report.outputs.artifacts),
      result: own('result', report.outputs.result),
    },
    progress: own('progress', report.progress),
    isComplete: report.isComplete && share.ownsLabel(),
  };
}

function labelsOf(identity: Identity, isComplete: boolean | undefined): object {
  return {
    [WORKFLOW_LABEL]: identity.workflowName,
    [`${PREFIX}/controller-instanceid`]: identity.instanceId || undefined,
    [COMPLETED_LABEL]: isComplete?.toString(),
    [VERSION_LABEL]: VERSION,
  };
}

export function hasOutputs(outputs: Outputs): boolean {
  return Object.values(outputs).some((value) => value !== undefined);
}
