import { messageOf, quote } from '../base/errors.ts';
import { field, isPresent, textOf } from '../base/json.ts';
import type { Context } from './context.ts';

const PATIENCE_MS = 30_000;

/** Reads keys of the ConfigMaps in the pod's namespace. Until then no client is loaded. */
export function configMapReader(context: Context): (name: string, key: string) => Promise<string> {
  return async (name, key) => {
    const doing = `read key ${quote(key)} of the ConfigMap ${quote(name)}`;
    try {
      const { withRetries } = await import('../kube/retry.ts');
      const api = await (await import('./api-settings.ts')).openApi(context);
      const path = `/api/v1/namespaces/${api.connection.namespace}/configmaps/${encodeURIComponent(name)}`;
      const endAt = performance.now() + PATIENCE_MS;
      const retrying = { giveUpAt: () => endAt, log: context.log, doing };
      const value = field(
        field(await withRetries(retrying, () => api.request('GET', path)), 'data'),
        key,
      );
      if (!isPresent(value)) throw new Error('it has no such key');
      return textOf(value);
    } catch (cause) {
      throw new Error(`failed to ${doing}: ${messageOf(cause)}`, { cause });
    }
  };
}
