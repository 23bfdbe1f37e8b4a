import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import type { ScalarTag } from 'yaml';
import { LineCounter, parseAllDocuments } from 'yaml';
import { messageOf, reasonOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isObject, itemsOf, textOf } from '../base/json.ts';

/** Kubernetes reads `mode: 0644` as YAML 1.1 does. */
const OCTAL: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: /^0[0-7]+$/,
  resolve: (text) => Number.parseInt(text, 8),
};

/** A number would lose the last digits of an ID. */
const LONG_INTEGER: ScalarTag = { ...OCTAL, test: /^-?[1-9]\d{15,}$/, resolve: (text) => text };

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

export function parseDocuments(name: string, text: string): unknown[] {
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(text, {
    lineCounter,
    merge: true,
    customTags: (tags) => [OCTAL, LONG_INTEGER, ...tags],
    prettyErrors: false,
    logLevel: 'error',
  });
  return documents.map((document): unknown => {
    const [error] = document.errors;
    if (error) {
      const { line, col } = lineCounter.linePos(error.pos[0]);
      throw new Error(`${name}: line ${line}, column ${col}: ${error.message}`, { cause: error });
    }
    try {
      return document.toJS();
    } catch (cause) {
      throw new Error(`${name}: ${messageOf(cause)}`, { cause });
    }
  });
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

/** Without a byte order mark, the zero half of the first character shows UTF-16, as YAML specifies. */
function decode(name: string, bytes: Buffer): string {
  const [first, second] = bytes;
  if (first === 0xff || second === 0) return new TextDecoder('utf-16le').decode(bytes);
  if (first === 0xfe || first === 0) return new TextDecoder('utf-16be').decode(bytes);
  const text = new TextDecoder().decode(bytes);
  if (isUtf8(bytes)) return text;
  const line = text.slice(0, text.indexOf('\uFFFD')).split('\n').length;
  throw new Error(`${name}: line ${line}: the text is neither UTF-8 nor UTF-16`);
}
