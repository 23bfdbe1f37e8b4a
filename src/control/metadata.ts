import { textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, isObject, itemsOf, textOf } from '../base/json.ts';

export const PREFIX = 'workflows.argoproj.io';

export interface Metadata {
  name: string;
  uid: string;
  resourceVersion: string;
  createdAt: number;
  isDeleted: boolean;
  finalizers: string[];
  owners: string[];
  /** Argo's own labels and annotations, without their prefix. */
  labels: Map<string, string>;
  annotations: Map<string, string>;
}

export function readMetadata(object: Json): Metadata {
  const metadata = field(object, 'metadata');
  return {
    name: textAt(metadata, 'name'),
    uid: textAt(metadata, 'uid'),
    resourceVersion: textAt(metadata, 'resourceVersion'),
    createdAt: timeAt(metadata, 'creationTimestamp'),
    isDeleted: textAt(metadata, 'deletionTimestamp') !== '',
    finalizers: itemsOf(field(metadata, 'finalizers')).map(textOf),
    owners: itemsOf(field(metadata, 'ownerReferences')).map((owner) => textAt(owner, 'name')),
    labels: argoEntries(field(metadata, 'labels')),
    annotations: argoEntries(field(metadata, 'annotations')),
  };
}

/** NaN for an absent time, so that every comparison with it is false. */
export function timeAt(json: Json, ...names: string[]): number {
  return Date.parse(textAt(json, ...names));
}

export function entriesOf({ value, at }: Json): [string, Json][] {
  const entries = isObject(value) ? Object.entries(value) : [];
  return entries.map(([key, item]) => [key, { value: item, at: `${at}.${key}` }]);
}

function argoEntries(json: Json): Map<string, string> {
  return new Map(
    entriesOf(json)
      .filter(([key]) => key.startsWith(`${PREFIX}/`))
      .map(([key, item]) => [key.slice(PREFIX.length + 1), textOf(item)]),
  );
}
