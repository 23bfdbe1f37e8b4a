// Which step is this? A pod is told only its node's ID, which ends in the FNV-1a hash of the node's
// name. Attempt N of a step is named `STEP(N)`, and FNV-1a can be run backwards. That alone proves
// nothing, since `llama-3b` can pass for a retry of `llama-7b`. Two pods are attempts of one step if:
//
// - they have the same node ID, which `argo retry` keeps;
// - both were told their nodes' names, and those differ only in `(N)`; or
// - their hashes fit two attempts of one name, and either the template has a `retryStrategy`, so that
//   the names do end in `(N)`, or the two resolved templates are the same but for the pod's name.
import { createHash } from 'node:crypto';
import type { Environment } from '../base/environment.ts';
import { field, isPresent, scalarTextOf, textOf } from '../base/json.ts';
import { parseInteger } from '../base/numbers.ts';
import { settingOf } from './settings.ts';
import type { Template } from './template.ts';

const FNV_START = 0x811c9dc5;
const FNV_PRIME = 0x01000193;
/** Times the prime, this gives 1 in 32 bits. */
const FNV_INVERSE = 0x359c449b;
/** For a step whose template has no limit, such as one that the workflow's `retryStrategy` covers. */
const USUAL_RETRIES = 100;
const MOST_RETRIES = 1000;
const NEAR_ATTEMPTS = 5;
/** Stands for the work of a template with a `retryStrategy`, whose text may differ between attempts. */
const RETRIED = 'r';

export interface StepIdentity {
  /** Empty under a v3.4 controller, where a workflow can't be told from an earlier one of its name. */
  workflowUid: string;
  nodeId: string;
  podName: string;
  /** What an attempt leaves on the things that it makes. It fits a label's value and a key. */
  mark: string;
  /**
   * Where to look for those things: all attempts of a step share one of these. Other steps may too.
   * An attempt that finds nothing of its step uses the first.
   */
  groups: string[];
  retryLimit: number;
}

/** `unproven` is a pod that may be an attempt of this step, or may be a task with a like name. */
export type Kinship = 'same' | 'unproven' | 'other';

/** Undefined outside a workflow. */
export function identifyStep(env: Environment, template: Template): StepIdentity | undefined {
  const [workflowName, workflowUid] = [env('ARGO_WORKFLOW_NAME'), env('ARGO_WORKFLOW_UID')];
  const [nodeId, podName] = [env('ARGO_NODE_ID'), env('ARGO_POD_NAME')];
  if (nodeId === '') return undefined;
  // The root node's ID is the workflow's name.
  const node = nodeId.slice(workflowName.length + 1).replace(/\D/g, '') || '0';
  const hash = hashIn(node);

  const told = settingOf(env, 'node-name').text;
  // The variable is easily given `spec.nodeName` by mistake, which many steps share.
  const isOwnName = hash === undefined ? told.startsWith(workflowName) : hashOf(told) === hash;
  const [, stepName, attempt] = (isOwnName && /^(.*?)(?:\((\d+)\))?$/s.exec(told)) || [];

  const strategy = field(template.json, 'retryStrategy');
  const limit = parseInteger(scalarTextOf(field(strategy, 'limit')));
  const retryLimit = limit >= 0 ? Math.min(limit, MOST_RETRIES) : USUAL_RETRIES;
  const text = JSON.stringify(template.json.value);
  const work = isPresent(strategy)
    ? RETRIED
    : digest(text.replaceAll(podName, '\0').replaceAll(nodeId, '\0'));
  const scope = digest(`${workflowUid}/${textOf(field(template.json, 'name'))}`);
  const mark = [scope, node, work, ...(stepName ? [digest(stepName)] : [])].join('-');

  const attempts = stepName ? [Number(attempt ?? 0)] : upTo(retryLimit);
  const groups = hash === undefined ? [digest(node)] : attempts.map((each) => groupOf(hash, each));
  return { workflowUid, nodeId, podName, mark, groups: [...new Set(groups)], retryLimit };
}

/** What can be proved of the pod that left `mark`. Any text may be passed. */
export function kinshipOf(own: StepIdentity, mark: string): Kinship {
  const [ours, theirs] = [readMark(own.mark), readMark(mark)];
  if (ours.scope !== theirs.scope) return 'other';
  if (ours.name !== '' && theirs.name !== '') return ours.name === theirs.name ? 'same' : 'other';
  if (ours.node === theirs.node) return 'same';
  if (!fitAttempts(hashIn(ours.node), hashIn(theirs.node), own.retryLimit)) return 'other';
  return ours.work === theirs.work ? 'same' : 'unproven';
}

/** The mark of a pod of this template and workflow, of which only its node's hash is known. */
export function markOfNode(own: StepIdentity, node: number): string {
  const { scope, work } = readMark(own.mark);
  return `${scope}-${node}-${work === RETRIED ? RETRIED : 'unknown'}`;
}

/** 0 for a node whose ID has no 32-bit hash. */
export function nodeHashOf(own: StepIdentity): number {
  return hashIn(readMark(own.mark).node) ?? 0;
}

function readMark(mark: string): { scope: string; node: string; work: string; name: string } {
  const [scope = '', node = '', work = '', name = ''] = mark.split('-');
  return { scope, node, work, name };
}

/** A controller may give a node a 64-bit ID, if its 32-bit one is taken. */
function hashIn(node: string): number | undefined {
  return /^\d{1,10}$/.test(node) && Number(node) < 2 ** 32 ? Number(node) : undefined;
}

function fitAttempts(ours: number | undefined, theirs: number | undefined, limit: number): boolean {
  if (ours === undefined || theirs === undefined) return false;
  const attempts = new Map(upTo(limit).map((each) => [unhash(theirs, `${each})`), each]));
  return upTo(limit).some((own) => {
    const other = attempts.get(unhash(ours, `${own})`));
    // Three digits reach back into the step's own name: `a1(0)` and `a2(0)` could fit 100 and 200.
    return (
      other !== undefined && (Math.min(own, other) < 100 || Math.abs(own - other) <= NEAR_ATTEMPTS)
    );
  });
}

/** The same for attempts 0 to 9, whose digits differ only in the four bits that are dropped. */
function groupOf(hash: number, attempt: number): string {
  return (unhash(hash, `${attempt})`) >>> 4).toString(16).padStart(7, '0');
}

function hashOf(name: string): number {
  return Buffer.from(name).reduce((at, byte) => Math.imul(at ^ byte, FNV_PRIME) >>> 0, FNV_START);
}

/** The hash as it was before its last characters, if those are `ending`. */
function unhash(hash: number, ending: string): number {
  let at = hash;
  for (let index = ending.length - 1; index >= 0; index--) {
    at = (Math.imul(at, FNV_INVERSE) ^ ending.charCodeAt(index)) >>> 0;
  }
  return at;
}

function upTo(last: number): number[] {
  return Array.from({ length: last + 1 }, (_, index) => index);
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
