import { availableParallelism, hostname, totalmem } from 'node:os';
import { messageOf, quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, isPresent, itemsOf, scalarTextOf } from '../base/json.ts';
import { nameOf } from './json.ts';
import type { Objects } from './objects.ts';
import { quantityOf } from './quantity.ts';
import type { Scope } from './tags/scope.ts';

const SOURCES = [
  ['Secret', 'secret'],
  ['ConfigMap', 'configMap'],
] as const;

/** A container's variables, as the kubelet would set them. `metadata` is its pod's. */
export function environmentOf(
  container: Json,
  metadata: Json,
  scope: Scope,
  objects: Objects,
): Map<string, string> {
  const env = new Map<string, string>();
  for (const source of itemsOf(field(container, 'envFrom'))) {
    for (const [kind, key] of SOURCES) {
      const reference = field(source, `${key}Ref`);
      if (!isPresent(reference)) continue;
      const data = objects.data(kind, nameOf(reference), flagOf(field(reference, 'optional')));
      for (const [name, value] of data) env.set(textAt(source, 'prefix') + name, value.toString());
    }
  }
  const valueFrom = (source: Json): string | undefined => {
    const stored = SOURCES.find(([, key]) => isPresent(field(source, `${key}KeyRef`)));
    if (stored) return objects.value(stored[0], field(source, `${stored[1]}KeyRef`));
    const resource = field(source, 'resourceFieldRef');
    if (isPresent(resource)) return resourceValue(resource, field(container, 'resources'));
    return fieldValue(textAt(source, 'fieldRef', 'fieldPath'), metadata, scope);
  };
  for (const variable of itemsOf(field(container, 'env'))) {
    const [name, source] = [nameOf(variable), field(variable, 'valueFrom')];
    try {
      const value = isPresent(source)
        ? valueFrom(source)
        : expand(scalarTextOf(field(variable, 'value')), env);
      if (value !== undefined) env.set(name, value);
    } catch (cause) {
      throw new Error(`variable ${quote(name)}: ${messageOf(cause)}`, { cause });
    }
  }
  // Node's own message would quote the value, which may be a secret.
  const [binary] = [...env].find(([, value]) => value.includes('\0')) ?? [];
  if (binary !== undefined) throw new Error(`variable ${quote(binary)} holds a zero byte`);
  return env;
}

/** Kubernetes' rule: `$(NAME)` is a variable of the container, if it has one, and `$$` is `$`. */
export function expand(text: string, env: Map<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
    name === undefined ? '$' : (env.get(name) ?? match),
  );
}

function fieldValue(path: string, metadata: Json, scope: Scope): string {
  const [, kind, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
  if (key === 'workflows.argoproj.io/workflow') return scope.get('workflow.name');
  if (kind) return scalarTextOf(jsonAt(metadata, kind, key));
  if (/^status\.(pod|host)IPs?$/.test(path)) return '127.0.0.1';
  switch (path) {
    case 'metadata.name':
      return scope.get('pod.name');
    case 'metadata.namespace':
      return scope.get('workflow.namespace');
    case 'metadata.uid':
      return scope.get('workflow.uid');
    case 'spec.serviceAccountName':
      return scope.get('workflow.serviceAccountName') || 'default';
    case 'spec.nodeName':
      return hostname();
    default:
      throw new Error(`a pod has no field ${quote(path)}`);
  }
}

/** A request defaults to the limit, and a limit to what the machine has. */
function resourceValue(reference: Json, resources: Json): string {
  const [side = '', name = ''] = textAt(reference, 'resource').split('.');
  const machine = name === 'cpu' ? availableParallelism() : name === 'memory' ? totalmem() : 0;
  const amount =
    quantityOf(jsonAt(resources, side, name)) ??
    quantityOf(jsonAt(resources, 'limits', name)) ??
    (side === 'limits' ? machine : 0);
  // In thousandths, which are whole.
  const divisor = Math.round(1000 * (quantityOf(field(reference, 'divisor')) || 1));
  return String(Math.ceil(Math.round(1000 * amount) / divisor));
}
