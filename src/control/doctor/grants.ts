import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, textOf } from '../../base/json.ts';
import type { Cluster } from '../cluster.ts';
import { unlessForbidden } from './check.ts';

export interface Rights {
  /** A need is a verb and a resource, as in `list pods`. */
  allows: (group: string, need: string) => boolean;
  /** Why some role or binding couldn't be read, so that more may be allowed. */
  unread: unknown;
}

/** Works an account's rights out from the roles, since even asking the API server takes a right to create. */
export class Grants {
  private readonly cluster: Cluster;
  private bindings: Promise<Json[][]> | undefined;
  private unread: unknown;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  async of(account: string): Promise<Rights> {
    const { cluster } = this;
    const note = (error: unknown): undefined => unlessForbidden((this.unread = error));
    const list = async (place: Cluster, plural: string): Promise<Json[]> =>
      (await place.list(plural, {}, (each) => each).catch(note)) ?? [];
    this.bindings ??= Promise.all([
      list(cluster, 'rolebindings'),
      list(cluster.in(''), 'clusterrolebindings'),
    ]);
    const rules: Json[] = [];
    for (const binding of (await this.bindings).flat()) {
      if (!binds(binding, cluster.namespace, account)) continue;
      const name = textAt(binding, 'roleRef', 'name');
      const isLocal = textAt(binding, 'roleRef', 'kind') === 'Role';
      const role = await (
        isLocal ? cluster.find('roles', name) : cluster.in('').find('clusterroles', name)
      ).catch(note);
      if (role) rules.push(...itemsOf(field(role, 'rules')));
    }
    return { allows: (group, need) => allows(rules, group, need), unread: this.unread };
  }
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
