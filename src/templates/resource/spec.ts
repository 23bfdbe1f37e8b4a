import { quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import type { Template } from '../../pod/template.ts';
import type { Conditions } from './conditions.ts';
import { parseConditions } from './conditions.ts';

const ACTIONS = ['get', 'create', 'apply', 'delete', 'replace', 'patch'];

export interface ResourceSpec {
  action: string;
  manifest: string;
  /** Set if the manifest is an input artifact. */
  manifestPath: string | undefined;
  flags: string[];
  mergeStrategy: string;
  conditions: Conditions | undefined;
}

export async function readResourceSpec(template: Template, action: string): Promise<ResourceSpec> {
  const resource = field(template.json, 'resource');
  if (!isPresent(resource)) throw new Error('the template has no resource');
  if (!ACTIONS.includes(action)) {
    throw new Error(`the action ${quote(action)} is not one of ${ACTIONS.join(', ')}`);
  }
  const conditions = await parseConditions(
    textOf(field(resource, 'successCondition')),
    textOf(field(resource, 'failureCondition')),
  );
  if (action === 'delete' && (conditions || template.parameters.length > 0)) {
    throw new Error(
      'successCondition, failureCondition and outputs are not supported for delete action',
    );
  }
  return {
    action,
    manifest: textOf(field(resource, 'manifest')),
    manifestPath: artifactPath(template, field(field(resource, 'manifestFrom'), 'artifact')),
    flags: itemsOf(field(resource, 'flags')).map(textOf),
    mergeStrategy: textOf(field(resource, 'mergeStrategy')) || 'strategic',
    conditions,
  };
}

function artifactPath(template: Template, artifact: Json): string | undefined {
  if (!isPresent(artifact)) return undefined;
  const name = textOf(field(artifact, 'name'));
  const input = template.inputArtifacts.find((entry) => entry.name === name);
  if (!input) throw new Error(`manifestFrom: there is no input artifact named ${quote(name)}`);
  return input.path;
}
