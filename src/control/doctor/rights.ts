// Worked out from the roles, since even asking the API server takes a right to create.
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import { merge } from '../../base/merge.ts';
import type { Cluster } from '../cluster.ts';
import type { Verdict } from './check.ts';
import { fail, ok, unknown, unlessForbidden, warn } from './check.ts';

/** By the Roles of executor-role.yaml. */
const NEEDS = {
  argoexec: ['create workflowtaskresults', 'patch workflowtaskresults'],
  'argoexec-agent': [
    'list workflowtasksets',
    'watch workflowtasksets',
    'patch workflowtasksets/status',
  ],
  'argoexec-artifact-gc': ['list workflowartifactgctasks', 'patch workflowartifactgctasks/status'],
};

type Role = keyof typeof NEEDS;

export interface Use {
  account: string;
  role: Role;
}

/** What the namespace's workflows and templates run as. With none, what a new workflow would. */
export async function findUses(cluster: Cluster, defaults: Json): Promise<Use[]> {
  const withDefaults = (spec: Json): Json => ({
    at: spec.at,
    value: merge(defaults.value, spec.value),
  });
  const usesIn = async (plural: string, specOf: (object: Json) => Json): Promise<Use[]> => {
    const read = (object: Json): Use[] => {
      const spec = specOf(object);
      // Such a spec leaves the account to another one.
      const isPartial =
        plural === 'workflowtemplates' || isPresent(field(spec, 'workflowTemplateRef'));
      const isStored = spec.at.endsWith('storedWorkflowTemplateSpec');
      return isPartial && !isStored && textAt(spec, 'serviceAccountName') === ''
        ? []
        : usesOf(withDefaults(spec));
    };
    return ((await cluster.list(plural, {}, read).catch(unlessForbidden)) ?? []).flat();
  };
  const found = await Promise.all([
    usesIn(
      'workflows',
      (object) =>
        [jsonAt(object, 'status', 'storedWorkflowTemplateSpec')].find(isPresent) ??
        field(object, 'spec'),
    ),
    usesIn('workflowtemplates', (object) => field(object, 'spec')),
    usesIn('cronworkflows', (object) => jsonAt(object, 'spec', 'workflowSpec')),
  ]);
  return found.flat().length > 0 ? found.flat() : usesOf(defaults);
}

/** One verdict for each account. `readsAnnotations` is true of v3.4 and v3.5. */
export async function checkRights(
  cluster: Cluster,
  uses: Use[],
  readsAnnotations: boolean,
): Promise<Verdict[]> {
  const { namespace } = cluster;
  let unread: unknown;
  const note = (error: unknown): undefined => unlessForbidden((unread = error));
  const list = async (place: Cluster, plural: string): Promise<Json[]> =>
    (await place.list(plural, {}, (each) => each).catch(note)) ?? [];
  const bindings = [
    ...(await list(cluster, 'rolebindings')),
    ...(await list(cluster.in(''), 'clusterrolebindings')),
  ];

  const verdicts: Verdict[] = [];
  for (const [account, own] of Map.groupBy(uses, (use) => use.account)) {
    const subject = `service account ${account}`;
    if (
      !(await cluster
        .find('serviceaccounts', account)
        .catch((error: unknown) => unlessForbidden(error) ?? true))
    ) {
      verdicts.push(
        fail(
          `${subject} doesn't exist`,
          `kubectl create serviceaccount ${account} -n ${namespace}`,
        ),
      );
      continue;
    }
    const rules: Json[] = [];
    for (const binding of bindings.filter((each) => binds(each, namespace, account))) {
      const name = textAt(binding, 'roleRef', 'name');
      const isLocal = textAt(binding, 'roleRef', 'kind') === 'Role';
      const role = await (
        isLocal ? cluster.find('roles', name) : cluster.in('').find('clusterroles', name)
      ).catch(note);
      if (role) rules.push(...itemsOf(field(role, 'rules')));
    }
    const roles = [...new Set(own.map(({ role }) => role))];
    const lacks = (role: Role): string[] =>
      NEEDS[role].filter((need) => !allows(rules, 'argoproj.io', need));
    const missing = roles.filter((role) => lacks(role).length > 0);
    const message = `${subject} may not ${missing.flatMap(lacks).join(' or ')}`;
    const commands = missing.map(
      (role) =>
        `kubectl create rolebinding ${role}-${account} --role ${role} --serviceaccount ${namespace}:${account} -n ${namespace}`,
    );
    const fix = `apply executor-role.yaml, then: ${commands.join('; ')}`;
    if (missing.length === 0) verdicts.push(ok(`${subject} has the rights of ${roles.join(', ')}`));
    else if (unread !== undefined) verdicts.push(unknown(unread));
    else if (readsAnnotations && missing.join() === 'argoexec' && allows(rules, '', 'patch pods')) {
      verdicts.push(
        warn(`${message}, and reports through its pod, which works only up to v3.5`, fix),
      );
    } else verdicts.push(fail(message, fix));
  }
  return verdicts;
}

function usesOf(spec: Json): Use[] {
  const account = textAt(spec, 'serviceAccountName') || 'default';
  const executorOf = (holder: Json): string => textAt(holder, 'executor', 'serviceAccountName');
  const templates = itemsOf(field(spec, 'templates'));
  const has = (template: Json, ...keys: string[]): boolean =>
    keys.some((key) => isPresent(field(template, key)));
  const steps = templates.filter((each) =>
    has(each, 'container', 'script', 'containerSet', 'resource', 'data'),
  );
  const uses: Use[] = (steps.length > 0 ? steps : [spec]).map((each) => ({
    account: executorOf(each) || executorOf(spec) || textAt(each, 'serviceAccountName') || account,
    role: 'argoexec',
  }));
  if (templates.some((each) => has(each, 'http', 'plugin')))
    uses.push({ account, role: 'argoexec-agent' });
  if (!['', 'Never'].includes(textAt(spec, 'artifactGC', 'strategy'))) {
    uses.push({
      account: textAt(spec, 'artifactGC', 'serviceAccountName') || 'default',
      role: 'argoexec-artifact-gc',
    });
  }
  return uses;
}

function binds(binding: Json, namespace: string, account: string): boolean {
  return itemsOf(field(binding, 'subjects')).some((subject) => {
    const [kind, name] = [textAt(subject, 'kind'), textAt(subject, 'name')];
    if (kind === 'User') return name === `system:serviceaccount:${namespace}:${account}`;
    if (kind === 'Group')
      return [
        'system:authenticated',
        'system:serviceaccounts',
        `system:serviceaccounts:${namespace}`,
      ].includes(name);
    return (
      name === account &&
      (textAt(subject, 'namespace') || textAt(binding, 'metadata', 'namespace')) === namespace
    );
  });
}

/** A rule for certain names is of no use: each step's objects have a new one. */
function allows(rules: Json[], group: string, need: string): boolean {
  const [verb = '', resource = ''] = need.split(' ');
  return rules.some((rule) => {
    const has = (key: string, ...wanted: string[]): boolean =>
      itemsOf(field(rule, key)).some((each) => ['*', ...wanted].includes(textOf(each)));
    return (
      has('apiGroups', group) &&
      has('verbs', verb) &&
      has('resources', resource, resource.replace(/^[^/]*/, '*')) &&
      itemsOf(field(rule, 'resourceNames')).length === 0
    );
  });
}
