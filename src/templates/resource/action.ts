import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { reasonOf } from '../../base/errors.ts';
import { publishFile } from '../../base/files.ts';
import { field, parseJson, textOf } from '../../base/json.ts';
import { kubectl } from './kubectl.ts';
import type { ResourceSpec } from './spec.ts';
import type { ResourceStep } from './step.ts';

/** The object that an action was carried out on. */
export interface Target {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

/** Undefined after a `delete`, a `get` that found nothing, or an action on several objects. */
export async function carryOut(
  step: ResourceStep,
  spec: ResourceSpec,
): Promise<Target | undefined> {
  const file = spec.manifestPath ?? `${step.folder}/manifest.yaml`;
  // Also when it is empty, since `flags` may name the file.
  if (spec.manifestPath === undefined) publishFile(file, Buffer.from(spec.manifest), 0o644);
  const output = await kubectl(step, actionArguments(spec, file, readManifest(file)));
  if (spec.action === 'delete' || (spec.action === 'get' && output === '')) return undefined;
  const target = readTarget(output);
  if (target || (!spec.conditions && step.template.parameters.length === 0)) return target;
  throw new Error(
    'Kind and name are both required but at least one of them is missing from the manifest: ' +
      `kubectl ${spec.action} was carried out, but conditions and outputs need exactly one object`,
  );
}

export function actionArguments(spec: ResourceSpec, file: string, manifest: string): string[] {
  const { action, flags, mergeStrategy } = spec;
  if (manifest === '' && flags.length === 0) {
    throw new Error('Must provide at least one of flags or manifest.');
  }
  const source = manifest === '' ? [] : ['-f', file];
  if (action === 'delete') return [action, '--ignore-not-found', ...flags, ...source, '-o', 'name'];
  if (action !== 'patch') return [action, ...flags, ...source, '-o', 'json'];
  const flagsNameTarget = mergeStrategy === 'json' || (flags.length > 0 && !hasKind(manifest));
  const patch = ['--type', mergeStrategy, '--patch-file', file];
  return [action, ...patch, ...flags, ...(flagsNameTarget ? [] : source), '-o', 'json'];
}

/** As kubectl names it: `job.batch/pi`. The group, even if empty, tells kinds of one name apart. */
export function nameOf({ apiVersion, kind, name }: Target): string {
  const group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
  return `${kind.toLowerCase()}.${group}/${name}`;
}

function readManifest(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new Error(`failed to read the manifest ${file}: ${reasonOf(error)}`, { cause: error });
  }
}

/** Bad YAML is left for kubectl to explain. */
function hasKind(manifest: string): boolean {
  return Boolean(parseAllDocuments(manifest)[0]?.get('kind'));
}

function readTarget(output: string): Target | undefined {
  // Several objects are printed as one list, or one after another.
  if (output.trim() === '' || /^}\n{/m.test(output)) return undefined;
  const object = parseJson("kubectl's output", output);
  const metadata = field(object, 'metadata');
  const target = {
    apiVersion: textOf(field(object, 'apiVersion')),
    kind: textOf(field(object, 'kind')),
    namespace: textOf(field(metadata, 'namespace')),
    name: textOf(field(metadata, 'name')),
  };
  return target.kind === '' || target.name === '' ? undefined : target;
}
