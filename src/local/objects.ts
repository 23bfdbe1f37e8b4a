import { globSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf, quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, keysOf, scalarTextOf, textOf } from '../base/json.ts';
import { nameOf } from './json.ts';
import { readManifests } from './manifest-file.ts';

export type DataKind = 'Secret' | 'ConfigMap';

/** Stands in for the cluster: the objects of the user's files, and a folder of Secrets. */
export class Objects {
  /** Of values that may not be what the user meant. */
  readonly warnings = new Set<string>();
  private readonly own: Json[];
  private readonly others: Json[] = [];
  private readonly unreadable: string[] = [];
  private readonly secretsFolder: string | undefined;

  /** `own` are those of the step's file, which win over those in `paths`. */
  constructor(own: Json[], paths: string[], secretsFolder: string | undefined) {
    this.own = own;
    this.secretsFolder = secretsFolder;
    const seen = new Set<string>();
    const isNew = (file: string): boolean => seen.size < seen.add(realpathSync(file)).size;
    for (const path of paths) {
      if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
        const manifests = readManifests(path);
        if (!statSync(path).isFile() || isNew(path)) this.others.push(...manifests);
        continue;
      }
      for (const file of manifestFiles(path)) {
        try {
          if (isNew(file)) this.others.push(...readManifests(file));
        } catch (error) {
          // A folder may hold other things, such as a Helm chart. This matters only if a search fails.
          this.unreadable.push(messageOf(error));
        }
      }
    }
  }

  /** What a `templateRef` or a `workflowTemplateRef` names. */
  workflowTemplate(reference: Json): Json {
    const kind = `${flagOf(field(reference, 'clusterScope')) ? 'Cluster' : ''}WorkflowTemplate`;
    const found = this.find(kind, nameOf(reference));
    if (found) return found;
    const skipped = this.unreadable.length > 0 ? ` (skipped ${this.unreadable.join('; ')})` : '';
    throw new Error(
      `found no ${kind} ${quote(nameOf(reference))}: give its file or folder with -f${skipped}`,
    );
  }

  /** The keys of a Secret or a ConfigMap. A missing one has none if it is optional, and else is an error. */
  data(kind: DataKind, name: string, isOptional: boolean): Map<string, Buffer> {
    const manifest = kind === 'ConfigMap' ? this.find(kind, name) : undefined;
    if (manifest) return configMapData(manifest);
    const folder = this.secretsFolder === undefined ? '' : join(this.secretsFolder, name);
    if (basename(folder) === name && statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      const keys = readdirSync(folder).filter((key) => statSync(join(folder, key)).isFile());
      return new Map(keys.map((key) => [key, this.readKey(join(folder, key))]));
    }
    if (isOptional) return new Map();
    const place =
      this.secretsFolder === undefined
        ? `FOLDER/${name}/KEY, and give --secrets-dir FOLDER`
        : join(folder, 'KEY');
    const fix = kind === 'Secret' ? `put each key at ${place}` : 'give its file with -f';
    throw new Error(`found no ${kind} ${quote(name)}: ${fix}`);
  }

  /** What a `secretKeyRef` or a `configMapKeyRef` names. Undefined if it is missing and optional. */
  value(
    kind: DataKind,
    reference: Json,
    isOptional = flagOf(field(reference, 'optional')),
  ): string | undefined {
    const key = textAt(reference, 'key');
    const value = this.data(kind, nameOf(reference), isOptional).get(key);
    if (value !== undefined || isOptional) return value?.toString();
    throw new Error(`the ${kind} ${quote(nameOf(reference))} has no key ${quote(key)}`);
  }

  /** An editor or `echo` adds such bytes, but a real Secret may have them too. */
  private readKey(file: string): Buffer {
    const value = readFileSync(file);
    if (/^\uFEFF|^[^\n]*\n$/.test(value.toString())) {
      this.warnings.add(`${file} has a newline or a byte order mark, which is part of its value`);
    }
    return value;
  }

  private find(kind: string, name: string): Json | undefined {
    const isWanted = (manifest: Json): boolean =>
      field(manifest, 'kind').value === kind && jsonAt(manifest, 'metadata', 'name').value === name;
    const own = this.own.find(isWanted);
    const [first, second] = own ? [own] : this.others.filter(isWanted);
    if (second === undefined) return first;
    const files = [first, second].map((manifest) => manifest?.at.split(': ')[0]).join(' and in ');
    throw new Error(`the ${kind} ${quote(name)} is in ${files}: give only one with -f`);
  }
}

function manifestFiles(folder: string): string[] {
  return globSync('**/*.{yaml,yml,json}', { cwd: folder, exclude: ['**/node_modules'] })
    .sort()
    .map((name) => join(folder, name));
}

function configMapData(manifest: Json): Map<string, Buffer> {
  const [text, binary] = [field(manifest, 'data'), field(manifest, 'binaryData')];
  return new Map([
    ...keysOf(text).map((key) => [key, Buffer.from(scalarTextOf(field(text, key)))] as const),
    ...keysOf(binary).map(
      (key) => [key, Buffer.from(textOf(field(binary, key)), 'base64')] as const,
    ),
  ]);
}
