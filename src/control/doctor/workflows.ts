// What the namespace's workflows would meet that is different, on this executor or back on Argo's own.
import { matchesGlob } from 'node:path';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, keysOf } from '../../base/json.ts';
import { ANNOTATION_PREFIX, annotationsOf } from '../../pod/annotations.ts';
import { readList } from '../../pod/lists.ts';
import { readsMessage } from '../../pod/template.ts';
import type { Cluster } from '../cluster.ts';
import type { Verdict } from './check.ts';
import { ok, warn } from './check.ts';
import type { Config } from './controller.ts';
import { parseSettings, placeOf, settingFor } from './controller.ts';
import type { Spec } from './specs.ts';
import { templatesOf } from './specs.ts';

const MOST_NAMED = 20;

export function checkSwitchBack(specs: Spec[]): Verdict[] {
  const found = specs
    .filter(({ isFinished }) => !isFinished)
    .flatMap(({ name, spec }) =>
      templatesOf(spec).flatMap((template) => {
        const used = ownFeaturesOf(template);
        return used.length > 0
          ? [`${name}: template ${textAt(template, 'name')} uses ${used.join(', ')}`]
          : [];
      }),
    );
  if (found.length === 0) return [ok("no template uses a feature that Argo's own executor lacks")];
  const fix =
    "none, unless you switch back: Argo's own executor ignores our annotations, and refuses expr:";
  return found.map((message) => warn(message, fix));
}

/** The executor sees only a template's own `retryStrategy`, and then leaves the message alone. */
export function checkRetries(specs: Spec[], config: Config): Verdict {
  const reads = (spec: Json): boolean => readsMessage(textAt(spec, 'retryStrategy', 'expression'));
  const names = [
    ...(reads(jsonAt(config.settings, 'workflowDefaults', 'spec'))
      ? [`the workflowDefaults of ${config.name}`]
      : []),
    ...specs.filter(({ own }) => reads(own)).map(({ name }) => name),
  ];
  if (names.length === 0) return ok("no workflow-wide retry expression reads a step's message");
  if (settingFor(config, 'explain').toLowerCase() === 'false') {
    return ok('ARGOEXEC_EXPLAIN is false, so retry expressions see no explanation in a message');
  }
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return warn(
    `a workflow-wide retry expression reads lastRetry.message, to which this executor adds the cause: ${names.slice(0, MOST_NAMED).join(', ')}${more}`,
    'match with contains, move the retryStrategy to templateDefaults, or set ARGOEXEC_EXPLAIN=false in executor.env',
  );
}

/** The executor finds a step's Secrets in its template, which lacks what the controller adds. */
export async function checkMasking(cluster: Cluster, config: Config): Promise<Verdict> {
  const text = textAt(config.settings, 'workflowDefaults', 'spec', 'podSpecPatch');
  const patch = { at: 'workflowDefaults.spec.podSpecPatch', value: parseSettings(text) };
  const containers = [
    field(config.settings, 'mainContainer'),
    ...itemsOf(field(patch, 'containers')).filter((each) => textAt(each, 'name') !== 'wait'),
  ];
  const names = (
    await Promise.all(containers.map((each) => secretVariables(cluster, each)))
  ).flat();
  if (names.length === 0) return ok('the controller gives steps no variable from a Secret');
  const globs = readList({ subject: '', text: settingFor(config, 'mask-variables') });
  const unnamed = [...new Set(names)].filter(
    (name) => !globs.some((glob) => matchesGlob(name.toUpperCase(), glob.toUpperCase())),
  );
  if (unnamed.length === 0)
    return ok(`ARGOEXEC_MASK_VARIABLES covers the controller's ${names.join(', ')}`);
  return warn(
    `the controller gives steps ${unnamed.join(', ')} from Secrets, which a template doesn't show, so mask-secrets may miss them`,
    `annotate templates with argoexec-ts/mask-variables: "${unnamed.join(',')}", or set ARGOEXEC_MASK_VARIABLES to "${[...globs, ...unnamed].join(',')}" in ${placeOf(config, 'executor.env')}`,
  );
}

function ownFeaturesOf(template: Json): string[] {
  const annotations = keysOf(annotationsOf(template)).filter((key) =>
    key.startsWith(ANNOTATION_PREFIX),
  );
  const conditions = ['successCondition', 'failureCondition'].filter((key) =>
    /^\s*expr\s*:/i.test(textAt(template, 'resource', key)),
  );
  return [...annotations, ...conditions.map((key) => `expr: in its ${key}`)];
}

async function secretVariables(cluster: Cluster, container: Json): Promise<string[]> {
  const names = itemsOf(field(container, 'env'))
    .filter((each) => isPresent(jsonAt(each, 'valueFrom', 'secretKeyRef')))
    .map((each) => textAt(each, 'name'));
  for (const source of itemsOf(field(container, 'envFrom'))) {
    const name = textAt(source, 'secretRef', 'name');
    const secret = name === '' ? undefined : await cluster.find('secrets', name);
    if (secret)
      names.push(...keysOf(field(secret, 'data')).map((key) => textAt(source, 'prefix') + key));
  }
  return names;
}
