import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf } from '../../base/json.ts';
import { entriesOf, PREFIX, timeAt } from '../metadata.ts';
import { keyField } from './setting.ts';

/** A workflow of `verify`, as far as it has come. */
export interface Outcome {
  name: string;
  /** Empty until a controller takes it, and `Unfinished` if it was given up. */
  phase: string;
  isCompleted: boolean;
  /** That of the last pod that has one, or else the workflow's. */
  message: string;
  /** The time of its pods together, to the second. */
  seconds: number;
  /** The last pod of each template. */
  steps: Partial<Record<string, Step>>;
  /** Of every attempt. */
  keys: string[];
  repository: Json;
}

export interface Step {
  phase: string;
  message: string;
  /** Whether its `main` was started. It is known only once that has ended. */
  hasRun: boolean;
  result: string;
  parameters: Partial<Record<string, string>>;
  /** Where its artifacts are. */
  keys: string[];
}

export function readOutcome(workflow: Json): Outcome {
  const status = field(workflow, 'status');
  const nodes = entriesOf(field(status, 'nodes'))
    .map(([, node]) => node)
    .filter((node) => textAt(node, 'type') === 'Pod')
    .sort((a, b) => timeAt(a, 'startedAt') - timeAt(b, 'startedAt'));
  const steps = nodes.map((node): [string, Step] => [textAt(node, 'templateName'), readStep(node)]);
  const times = nodes.map((node) => timeAt(node, 'finishedAt') - timeAt(node, 'startedAt') || 0);
  return {
    name: textAt(workflow, 'metadata', 'name'),
    phase: textAt(status, 'phase'),
    isCompleted: textAt(workflow, 'metadata', 'labels', `${PREFIX}/completed`) === 'true',
    message: steps.map(([, step]) => step.message).findLast(Boolean) ?? textAt(status, 'message'),
    seconds: times.reduce((sum, ms) => sum + ms / 1000, 0),
    steps: Object.fromEntries(steps),
    keys: steps.flatMap(([, step]) => step.keys),
    repository: jsonAt(status, 'artifactRepositoryRef', 'artifactRepository'),
  };
}

function readStep(node: Json): Step {
  const outputs = field(node, 'outputs');
  const parameters = itemsOf(field(outputs, 'parameters')).map((each) => [
    textAt(each, 'name'),
    textAt(each, 'value'),
  ]);
  return {
    phase: textAt(node, 'phase'),
    message: textAt(node, 'message'),
    hasRun: textAt(outputs, 'exitCode') !== '',
    result: textAt(outputs, 'result'),
    parameters: Object.fromEntries(parameters),
    keys: itemsOf(field(outputs, 'artifacts')).flatMap((artifact) => {
      const location = locationIn(artifact);
      return location ? [textAt(location.settings, keyField(location.type))] : [];
    }),
  };
}

/** Of an artifact or a repository. */
export function locationIn(holder: Json): { type: string; settings: Json } | undefined {
  const types = ['s3', 'gcs', 'azure', 'oss', 'artifactory', 'hdfs', 'plugin'];
  const type = types.find((each) => isPresent(field(holder, each)));
  return type === undefined ? undefined : { type, settings: field(holder, type) };
}
