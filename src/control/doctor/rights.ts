import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf } from '../../base/json.ts';
import type { Cluster } from '../cluster.ts';
import type { Verdict } from './check.ts';
import { fail, ok, unknown, unlessForbidden, warn } from './check.ts';
import type { Grants } from './grants.ts';
import type { Spec } from './specs.ts';
import { accountOf } from './specs.ts';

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
export function findUses(specs: Spec[], defaults: Json): Use[] {
  const uses = specs
    .filter(({ own, isPartial }) => !isPartial || textAt(own, 'serviceAccountName') !== '')
    .flatMap(({ spec }) => usesOf(spec));
  return uses.length > 0 ? uses : usesOf(defaults);
}

/** One verdict for each account. `readsAnnotations` is true of v3.4 and v3.5. */
export async function checkRights(
  cluster: Cluster,
  grants: Grants,
  uses: Use[],
  readsAnnotations: boolean,
): Promise<Verdict[]> {
  const { namespace } = cluster;
  const verdicts: Verdict[] = [];
  for (const [account, own] of Map.groupBy(uses, (use) => use.account)) {
    const subject = `service account ${account}`;
    const found = await cluster
      .find('serviceaccounts', account)
      .catch((error: unknown) => unlessForbidden(error) ?? unknown(error));
    if (!found) {
      verdicts.push(
        fail(
          `${subject} doesn't exist`,
          `kubectl create serviceaccount ${account} -n ${namespace}`,
        ),
      );
      continue;
    }
    const { allows, unread } = await grants.of(account);
    const roles = [...new Set(own.map(({ role }) => role))];
    const lacks = (role: Role): string[] =>
      NEEDS[role].filter((need) => !allows('argoproj.io', need));
    const missing = roles.filter((role) => lacks(role).length > 0);
    const message = `${subject} may not ${missing.flatMap(lacks).join(' or ')}`;
    const commands = missing.map(
      (role) =>
        `kubectl create rolebinding ${role}-${account} --role ${role} --serviceaccount ${namespace}:${account} -n ${namespace}`,
    );
    const fix = `apply executor-role.yaml, then: ${commands.join('; ')}`;
    if (missing.length === 0 && 'status' in found) verdicts.push(found);
    else if (missing.length === 0)
      verdicts.push(ok(`${subject} has the rights of ${roles.join(', ')}`));
    else if (unread !== undefined) verdicts.push(unknown(unread));
    else if (readsAnnotations && missing.join() === 'argoexec' && allows('', 'patch pods')) {
      verdicts.push(
        warn(`${message}, and reports through its pod, which works only up to v3.5`, fix),
      );
    } else verdicts.push(fail(message, fix));
  }
  return verdicts;
}

function usesOf(spec: Json): Use[] {
  const account = textAt(spec, 'serviceAccountName') || 'default';
  const templates = itemsOf(field(spec, 'templates'));
  const has = (template: Json, ...keys: string[]): boolean =>
    keys.some((key) => isPresent(field(template, key)));
  const steps = templates.filter((each) =>
    has(each, 'container', 'script', 'containerSet', 'resource', 'data'),
  );
  const uses: Use[] = (steps.length > 0 ? steps : [spec]).map((each) => ({
    account: accountOf(spec, each),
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
