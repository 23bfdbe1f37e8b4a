import { messageOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, itemsOf, textOf } from '../base/json.ts';
import type { Log } from '../base/log.ts';
import type { RetryPolicy } from '../base/retry.ts';
import { retry } from '../base/retry.ts';
import type { Api, Method } from '../kube/api.ts';
import { hasStatus } from '../kube/api.ts';
import { isTransient } from '../net/transient.ts';
import type { ExecTarget } from './exec.ts';

const PAGE_SIZE = 500;
/** A person is waiting, and every command can be repeated. */
const RETRY_LIMIT_MS = 5000;
const EXPIRED = 410;
/** By the plurals of their resources. Any other is in the core group. */
const GROUPS = [
  [/workflow/, 'argoproj.io/v1alpha1'],
  [/role/, 'rbac.authorization.k8s.io/v1'],
  [/^deployments$/, 'apps/v1'],
] as const;

/** One namespace, as the operator's commands use it. */
export class Cluster {
  readonly namespace: string;
  readonly log: Log;
  readonly api: Api;

  constructor(api: Api, log: Log, namespace = api.connection.namespace) {
    this.api = api;
    this.log = log;
    this.namespace = namespace;
  }

  /** Another namespace. The empty name stands for all of them, and for what is in none. */
  in(namespace: string): Cluster {
    return new Cluster(this.api, this.log, namespace);
  }

  /** The path of a collection, or of one object in it. */
  path(plural: string, name?: string): string {
    const [, group] = GROUPS.find(([pattern]) => pattern.test(plural)) ?? [];
    const scope = this.namespace && `/namespaces/${encodeURIComponent(this.namespace)}`;
    const collection = `${group ? `/apis/${group}` : '/api/v1'}${scope}/${plural}`;
    return name === undefined ? collection : `${collection}/${encodeURIComponent(name)}`;
  }

  request(method: Method, path: string, body?: object): Promise<Json> {
    const policy: RetryPolicy = {
      patienceMs: (error) => (isTransient(error) ? RETRY_LIMIT_MS : 0),
      onRetry: (error) => this.log.warn(`failed to ${method} ${path}`, { error: messageOf(error) }),
    };
    return retry(policy, () => this.api.request(method, path, body));
  }

  /** Undefined if there is no such object. */
  async find(plural: string, name: string): Promise<Json | undefined> {
    try {
      return await this.request('GET', this.path(plural, name));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** Says whether it deleted the object: not if that is gone, or no longer meets `preconditions`. */
  async remove(plural: string, name: string, preconditions: object = {}): Promise<boolean> {
    try {
      await this.request('DELETE', this.path(plural, name), { preconditions });
      return true;
    } catch (error) {
      if (hasStatus(error, 404) || hasStatus(error, 409)) return false;
      throw error;
    }
  }

  /** Only what `read` makes of each item is kept, so memory holds one page at a time. */
  async list<T>(
    plural: string,
    selectors: Record<string, string>,
    read: (item: Json) => T,
  ): Promise<T[]> {
    const items: T[] = [];
    let next = '';
    do {
      const query = new URLSearchParams({ ...selectors, limit: String(PAGE_SIZE), continue: next });
      try {
        const page = await this.request('GET', `${this.path(plural)}?${query}`);
        items.push(...itemsOf(field(page, 'items')).map(read));
        next = textOf(field(field(page, 'metadata'), 'continue'));
      } catch (error) {
        // The server has dropped the version that the first page came from.
        if (next !== '' && hasStatus(error, EXPIRED)) return this.list(plural, selectors, read);
        throw error;
      }
    } while (next !== '');
    return items;
  }

  async exec(target: ExecTarget, command: string[]): Promise<string> {
    return (await import('./exec.ts')).exec(this.api.connection, target, command);
  }
}
