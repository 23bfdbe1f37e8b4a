import { textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, itemsOf } from '../base/json.ts';
import type { Api } from './api.ts';

export interface Kind {
  apiVersion: string;
  kind: string;
}

/** Finds the URL of any kind. The server is asked, since no rule makes a plural of every one. */
export class Discovery {
  private readonly api: Api;
  private readonly groups = new Map<string, Json>();

  constructor(api: Api) {
    this.api = api;
  }

  /** A kind that has no namespaces ignores `namespace`. */
  async collection({ apiVersion, kind }: Kind, namespace: string): Promise<string> {
    const root = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
    const group = this.groups.get(root) ?? (await this.api.request('GET', root));
    this.groups.set(root, group);
    const resource = itemsOf(field(group, 'resources')).find(
      (each) => textAt(each, 'kind') === kind && !textAt(each, 'name').includes('/'),
    );
    if (!resource) throw new Error(`the API server has no kind ${kind} in ${apiVersion}`);
    const isNamespaced = flagOf(field(resource, 'namespaced'));
    const scope = isNamespaced ? `/namespaces/${encodeURIComponent(namespace)}` : '';
    return `${root}${scope}/${textAt(resource, 'name')}`;
  }
}

/** Empty for the core group. */
export function groupOf({ apiVersion }: Kind): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}
