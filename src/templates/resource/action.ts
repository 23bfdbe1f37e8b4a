import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { reasonOf } from '../../base/errors.ts';
import { publishFile } from '../../base/files.ts';
import type { Json } from '../../base/json.ts';
import { parseJson } from '../../base/json.ts';
import { kubectl } from './kubectl.ts';
import type { ResourceSpec } from './spec.ts';
import type { ResourceStep } from './step.ts';
import { parseExactly, Target } from './target.ts';

/** Undefined after a `delete`, a `get` that found nothing, or an action on several objects. */
export async function carryOut(
  step: ResourceStep,
  spec: ResourceSpec,
): Promise<Target | undefined> {
  const file = placeManifest(step, spec);
  const output = await kubectl(step, actionArguments(spec, file, readManifest(file)));
  const hasNone = spec.action === 'delete' || (spec.action === 'get' && output === '');
  const object = hasNone ? undefined : onlyObjectIn(output);
  const target = [object && new Target(object)].find((each) => each?.kind && each.name);
  const fields = target && { resource: String(target), namespace: target.namespace };
  step.log.info(`kubectl ${spec.action} succeeded`, fields ?? {});
  if (target || hasNone) return target;
  if (!spec.conditions && step.template.parameters.length === 0) return undefined;
  throw new Error(
    'Kind and name are both required but at least one of them is missing from the manifest: ' +
      `kubectl ${spec.action} was carried out, but conditions and outputs need exactly one object`,
  );
}

/** Gives the manifest's file. */
export function placeManifest({ folder }: ResourceStep, spec: ResourceSpec): string {
  if (spec.manifestPath !== undefined) return spec.manifestPath;
  // Also when it is empty, since `flags` may name the file.
  publishFile(`${folder}/manifest.yaml`, Buffer.from(spec.manifest), 0o644);
  return `${folder}/manifest.yaml`;
}

/** In what kubectl printed. Several objects come as one list, or one after another. */
export function onlyObjectIn(output: string): Json | undefined {
  if (output.trim() === '' || /^}\r?\n{/m.test(output)) return undefined;
  return { ...parseJson("kubectl's output", output), value: parseExactly(output) };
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
