import { brotliDecompressSync, gunzipSync, zstdDecompressSync } from 'node:zlib';
import { quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, isPresent, numberOf, parseJson } from '../base/json.ts';
import type { Cluster } from './cluster.ts';
import type { Metadata } from './metadata.ts';
import { entriesOf, readMetadata, timeAt } from './metadata.ts';

export interface Workflow extends Metadata {
  isCompleted: boolean;
  finishedAt: number;
  shutdown: string;
  /** When the controller stops it for its `activeDeadlineSeconds`. */
  activeUntil: number;
  /** Undefined if the controller has moved them to its database. */
  nodes: Map<string, Node> | undefined;
}

export interface Node {
  phase: string;
  isDaemoned: boolean;
  /** The ID of the enclosing steps or DAG. */
  boundaryId: string;
  finishedAt: number;
}

const GZIP_MAGIC = '1f8b';
const ZSTD_MAGIC = '28b5';

export async function findWorkflow(cluster: Cluster, name: string): Promise<Workflow | undefined> {
  const json = await cluster.find('workflows', name);
  return json && readWorkflow(json);
}

export async function getWorkflow(cluster: Cluster, name: string): Promise<Workflow> {
  const workflow = await findWorkflow(cluster, name);
  if (workflow) return workflow;
  throw new Error(`there is no workflow ${quote(name)} in namespace ${cluster.namespace}`);
}

export function hasEnded({ phase }: Node): boolean {
  return ['Succeeded', 'Failed', 'Error'].includes(phase);
}

export function readWorkflow(json: Json): Workflow {
  const metadata = readMetadata(json);
  const status = field(json, 'status');
  // The controller follows the stored copy when the spec refers to a WorkflowTemplate.
  const limit = [field(status, 'storedWorkflowTemplateSpec'), field(json, 'spec')]
    .map((spec) => field(spec, 'activeDeadlineSeconds'))
    .find(isPresent);
  const startedAt = timeAt(status, 'startedAt') || metadata.createdAt;
  return {
    ...metadata,
    isCompleted: metadata.labels.get('completed') === 'true',
    finishedAt: timeAt(status, 'finishedAt'),
    shutdown: textAt(json, 'spec', 'shutdown'),
    activeUntil: limit ? startedAt + 1000 * numberOf(limit) : Infinity,
    nodes: textAt(status, 'offloadNodeStatusVersion') === '' ? readNodes(status) : undefined,
  };
}

function readNodes(status: Json): Map<string, Node> {
  const packed = Buffer.from(textAt(status, 'compressedNodes'), 'base64');
  const nodes =
    packed.length > 0
      ? parseJson('status.compressedNodes', unpack(packed))
      : field(status, 'nodes');
  return new Map(
    entriesOf(nodes).map(([id, node]) => [
      id,
      {
        phase: textAt(node, 'phase'),
        isDaemoned: flagOf(jsonAt(node, 'daemoned')),
        boundaryId: textAt(node, 'boundaryID'),
        finishedAt: timeAt(node, 'finishedAt'),
      },
    ]),
  );
}

function unpack(packed: Buffer): string {
  const magic = packed.toString('hex', 0, 2);
  if (magic === GZIP_MAGIC) return gunzipSync(packed).toString();
  return (magic === ZSTD_MAGIC ? zstdDecompressSync : brotliDecompressSync)(packed).toString();
}
