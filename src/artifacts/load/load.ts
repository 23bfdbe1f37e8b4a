import { join, posix } from 'node:path';
import type { Access } from '../../archive/unpack.ts';
import { messageOf, reasonOf } from '../../base/errors.ts';
import { field, isPresent, numberOf } from '../../base/json.ts';
import { TaskGroup } from '../../base/task-group.ts';
import { followOnVolumes, isInputOnVolume, volumeOf } from '../../osspecific/volumes.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import type { ArtifactEntry, Template } from '../../pod/template.ts';
import { unknownFields, warnOfUnknown } from '../../stores/known-fields.ts';
import type { Location } from '../../stores/location.ts';
import { resolveLocation } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { traced } from '../../tracing/span.ts';
import { Meter } from '../meter.ts';
import type { ArtifactSpec } from '../spec.ts';
import { readSpec } from '../spec.ts';
import type { Origin } from './origin.ts';
import { findOrigin } from './find-origin.ts';
import { placeInput } from './place.ts';

const INPUTS_AT_ONCE = 4;

export interface LoadOptions {
  /** Which locations are this container's to load. The default is all. */
  wants?: (location: Location) => boolean;
  /** For a run outside a pod: where an input goes, and what stands in for its location. */
  destinationOf?: (spec: ArtifactSpec) => string;
  originOf?: (spec: ArtifactSpec) => Origin | undefined;
}

/** Loads a template's inputs, several at once. The first failure ends the others, and is thrown. */
export function loadInputs(
  template: Template,
  context: StoreContext,
  options: LoadOptions = {},
): Promise<void> {
  return traced('loadArtifacts', () => loadAll(template, context, options));
}

async function loadAll(
  template: Template,
  context: StoreContext,
  options: LoadOptions,
): Promise<void> {
  await using loads = new TaskGroup(INPUTS_AT_ONCE, context.signal);
  const shared = { ...context, signal: loads.signal };
  const started: { path: string; loading: Promise<void> }[] = [];
  for (const artifact of template.inputArtifacts) {
    const path = posix.resolve('/', artifact.path);
    const load = (): Promise<void> => loadInput(artifact, template, shared, options);
    await loads.start(() => {
      // Where one input lands on another, the template's order decides.
      const earlier = started
        .filter((other) => isAtOrUnder(path, other.path) || isAtOrUnder(other.path, path))
        .map((other) => other.loading);
      const loading = Promise.all(earlier).then(() =>
        traced('loadArtifact', load, { path: artifact.path }),
      );
      started.push({ path, loading });
      return loading;
    });
  }
  await loads.finish();
}

async function loadInput(
  artifact: ArtifactEntry,
  template: Template,
  context: StoreContext,
  options: LoadOptions,
): Promise<void> {
  const { name } = artifact;
  let from = '';
  try {
    const spec = readSpec(artifact);
    checkPath(spec.path);
    const { paths } = context;
    const isOnVolume = !options.destinationOf && isInputOnVolume(spec.path, template);
    let origin = options.originOf?.(spec);
    if (origin === undefined) {
      const location = resolveLocation(spec.json, field(template.json, 'archiveLocation'));
      // A store warns when it is opened. With no location, the field may be a new kind of store.
      if (!location || location.type === 'git' || location.type === 'plugin')
        warnOfUnknown(unknownFields(spec.json), context.log);
      if (location === undefined && spec.isOptional) return;
      if (location === undefined) throw new NotSupplied(`required artifact '${name}' not supplied`);
      if (options.wants?.(location) === false) return;
      origin = await findOrigin(location, spec, context, isOnVolume);
    }
    from = `${origin.description}: `;
    using meter = new Meter(context.log, 'loading', name);
    const fetch = await origin.find(meter);
    if (fetch === undefined) {
      if (!spec.isOptional) throw new Error('not found; check the key, or make the input optional');
      const fields = { artifact: name, location: origin.description };
      return context.log.info('skipped an optional artifact that is not there', fields);
    }
    const destination = isOnVolume
      ? followOnVolumes(spec.path, template, paths, { keepsLastLink: true })
      : (options.destinationOf?.(spec) ?? join(paths.inputArtifacts, spec.name));
    const root = isOnVolume ? volumeOf(destination, template, paths).root : undefined;
    await placeInput(spec, destination, (scratch) => fetch(scratch, accessFor(template)), root);
    meter.summarize('loaded', origin.description);
  } catch (cause) {
    if (cause instanceof NotSupplied) throw cause;
    throw new Error(`artifact ${name} failed to load: ${from}${explain(cause)}`, { cause });
  }
}

class NotSupplied extends Error {}

/** Argo's rule: a `..` may not lead out of the folder that stands before it. */
function checkPath(path: string): void {
  const [, before] = /^(.*?)(?:^|\/)\.\.(?:\/|$)/s.exec(path) ?? [];
  if (before === undefined) return;
  if (before === '' || !isAtOrUnder(posix.normalize(path), posix.normalize(before))) {
    throw new Error(`path ${path}: Directory traversal is not permitted`);
  }
}

/**
 * The files become ours, so the recorded modes may shut the step out. Each folder and each zip gets
 * at least the rights that Argo's executor would give the step.
 */
function accessFor({ json }: Template): Access {
  const holders = [field(json, 'container'), field(json, 'script'), json];
  const user = holders
    .map((holder) => field(field(holder, 'securityContext'), 'runAsUser'))
    .find(isPresent);
  const isOwner = user !== undefined && [0, process.getuid?.()].includes(numberOf(user));
  const isShutOut = user !== undefined && !isOwner;
  return { files: isShutOut ? 0o444 : 0, folders: 0o755, ownZips: isOwner ? 0o600 : 0o666 };
}

function explain(error: unknown): string {
  const isOfFile = error instanceof Error && 'path' in error && 'syscall' in error;
  if (!isOfFile) return messageOf(error);
  const path = String(error.path).replace(/^\/proc\/self\/fd\/\d+\/?/, '');
  return `${error.syscall} ${path}: ${reasonOf(error)}`;
}
