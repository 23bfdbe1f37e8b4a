import { isObject } from './json.ts';

/** The fields by which Kubernetes matches the items of two lists. */
const MERGE_KEYS = ['mountPath', 'name'];

/** As a strategic merge patch does it: objects are merged, and so are lists of named objects. */
export function merge(base: unknown, patch: unknown): unknown {
  if (isObject(base) && isObject(patch)) {
    const patched = Object.entries(patch).map(([key, item]) => [key, merge(base[key], item)]);
    return { ...base, ...Object.fromEntries(patched) };
  }
  if (!Array.isArray(base) || !Array.isArray(patch)) return patch === undefined ? base : patch;
  const items: unknown[] = [...base, ...patch];
  const key = MERGE_KEYS.find((name) => items.every((item) => isObject(item) && name in item));
  if (key === undefined) return patch;
  const merged = new Map<unknown, unknown>();
  for (const item of items.filter(isObject)) {
    merged.set(item[key], merge(merged.get(item[key]), item));
  }
  return [...merged.values()];
}
