import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf } from '../../base/json.ts';
import { merge } from '../../base/merge.ts';
import type { Cluster } from '../cluster.ts';
import { PREFIX } from '../metadata.ts';

/** The spec of a workflow, a workflow template or a cron workflow. */
export interface Spec {
  /** Such as `workflowtemplate/train`. */
  name: string;
  /** As it was written, and with the controller's `workflowDefaults`. */
  own: Json;
  spec: Json;
  /** Whether another spec may complete it, and name its account. */
  isPartial: boolean;
  isFinished: boolean;
}

export async function readSpecs(cluster: Cluster, defaults: Json): Promise<Spec[]> {
  const read = (kind: string, ...path: string[]): Promise<Spec[]> =>
    cluster.list(`${kind}s`, {}, (object) => {
      const stored = jsonAt(object, 'status', 'storedWorkflowTemplateSpec');
      const own = isPresent(stored) ? stored : jsonAt(object, ...path);
      return {
        name: `${kind}/${textAt(object, 'metadata', 'name')}`,
        own,
        spec: { at: own.at, value: merge(defaults.value, own.value) },
        isPartial:
          kind === 'workflowtemplate' ||
          (own !== stored && isPresent(field(own, 'workflowTemplateRef'))),
        isFinished: textAt(object, 'metadata', 'labels', `${PREFIX}/completed`) === 'true',
      };
    });
  const lists = await Promise.all([
    read('workflowtemplate', 'spec'),
    read('cronworkflow', 'spec', 'workflowSpec'),
    read('workflow', 'spec'),
  ]);
  return lists.flat();
}

/** With the spec's `templateDefaults`. */
export function templatesOf(spec: Json): Json[] {
  const defaults = field(spec, 'templateDefaults').value;
  return itemsOf(field(spec, 'templates')).map(({ at, value }) => ({
    at,
    value: merge(defaults, value),
  }));
}

/** The account that the executor's containers have in a template's pod. */
export function accountOf(spec: Json, template: Json): string {
  const names = [
    ...[template, spec].map((each) => textAt(each, 'executor', 'serviceAccountName')),
    ...[template, spec].map((each) => textAt(each, 'serviceAccountName')),
  ];
  return names.find(Boolean) ?? 'default';
}
