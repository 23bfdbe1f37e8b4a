import { readFileSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isObject, itemsOf, textOf } from '../base/json.ts';
import { parseDocuments } from './yaml.ts';

/** The objects of a YAML or JSON file, with those of a `List` in its place. `-` is stdin. */
export function readManifests(file: string): Json[] {
  const name = file === '-' ? 'stdin' : file;
  return parseManifests(name, readText(file));
}

export function parseManifests(name: string, text: string): Json[] {
  return parseDocuments(name, text).flatMap((value) => objectsOf({ value, at: `${name}: ` }));
}

export function readText(file: string): string {
  return decode(file, readBytes(file)).replace(/\r\n?/g, '\n');
}

export function kindOf(manifest: Json): string {
  return textOf(field(manifest, 'kind'));
}

function objectsOf(json: Json): Json[] {
  if (!isObject(json.value)) return [];
  return json.value.kind === 'List' ? itemsOf(field(json, 'items')).flatMap(objectsOf) : [json];
}

function readBytes(file: string): Buffer {
  try {
    return readFileSync(file === '-' ? 0 : file);
  } catch (error) {
    throw new Error(`failed to read ${file}: ${reasonOf(error)}`, { cause: error });
  }
}

function decode(name: string, bytes: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    throw new Error(`${name} is not UTF-8 text`, { cause: error });
  }
}
