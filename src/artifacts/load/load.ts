import { join, posix } from 'node:path';
import { messageOf, reasonOf } from '../../base/errors.ts';
import { field, flagOf } from '../../base/json.ts';
import { TaskGroup } from '../../base/task-group.ts';
import { followOnVolumes, isInputOnVolume, volumeOf } from '../../osspecific/volumes.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import type { ArtifactEntry, Template } from '../../pod/template.ts';
import { unknownFields, warnOfUnknown } from '../../stores/known-fields.ts';
import type { Location } from '../../stores/location.ts';
import { generateLocation, resolveLocation } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { traced } from '../../tracing/span.ts';
import { EVERYTHING } from '../../tree/selection.ts';
import { Meter } from '../meter.ts';
import type { ArtifactSpec } from '../spec.ts';
import { readSpec } from '../spec.ts';
import { accessFor } from './access.ts';
import type { Origin } from './origin.ts';
import { findOrigin } from './find-origin.ts';
import { NothingSelected, placeInput } from './place.ts';

const INPUTS_AT_ONCE = 4;

export interface LoadOptions {
  /** Which locations are this container's to load. The default is all. */
  wants?: (location: Location) => boolean;
  /** For a run outside a pod: where an input goes, and what stands in for its location. */
  destinationOf?: (spec: ArtifactSpec) => string;
  /** `key` is one of those that the input gathers. */
  originOf?: (spec: ArtifactSpec, key?: string) => Origin | undefined;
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
    const origin = await chooseOrigin(spec, template, context, options, isOnVolume);
    if (origin === undefined) return;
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
    const { access, widen } = accessFor(spec, template, paths, options.destinationOf !== undefined);
    // Those of a gathered input are for each of its parts.
    const placed = spec.options.keys ? { ...spec, mode: undefined, options: EVERYTHING } : spec;
    await placeInput(placed, destination, (scratch) => fetch(scratch, access), root, widen);
    meter.summarize('loaded', origin.description);
  } catch (cause) {
    if (cause instanceof NotSupplied) throw cause;
    if (cause instanceof NothingSelected && flagOf(field(artifact.json, 'optional'))) {
      return context.log.info('skipped an optional artifact', {
        artifact: name,
        cause: cause.message,
      });
    }
    throw new Error(`artifact ${name} failed to load: ${from}${explain(cause)}`, { cause });
  }
}

/** Undefined if there is nothing for this container to load. */
async function chooseOrigin(
  spec: ArtifactSpec,
  template: Template,
  context: StoreContext,
  options: LoadOptions,
  isOnVolume: boolean,
): Promise<Origin | undefined> {
  const { keys, sha256 } = spec.options;
  const archive = field(template.json, 'archiveLocation');
  // A pin covers all that was stored.
  const whole: ArtifactSpec = {
    ...spec,
    format: 'none',
    options: { ...spec.options, ...EVERYTHING },
  };
  const wanted = sha256 && !keys ? whole : spec;
  let origin = options.originOf?.(wanted);
  if (origin === undefined && keys) {
    const base = (): Location =>
      resolveLocation(spec.json, archive) ?? generateLocation(archive, '');
    if (options.wants?.(base()) === false) return undefined;
    const originOf = async (key: string): Promise<Origin> =>
      options.originOf?.(spec, key) ?? findOrigin(withKey(base(), key), spec, context, isOnVolume);
    origin = (await import('./gather.ts')).gatherOrigin(keys, spec, originOf, context.signal);
  } else if (origin === undefined) {
    const location = resolveLocation(spec.json, archive);
    // A store warns when it is opened. With no location, the field may be a new kind of store.
    if (!location || location.type === 'git' || location.type === 'plugin')
      warnOfUnknown(unknownFields(spec.json), context.log);
    if (location === undefined && spec.isOptional) return undefined;
    if (location === undefined)
      throw new NotSupplied(`required artifact '${spec.name}' not supplied`);
    if (options.wants?.(location) === false) return undefined;
    origin = await findOrigin(location, wanted, context, isOnVolume);
  }
  return sha256 ? (await import('./pinned.ts')).pinnedOrigin(origin, spec, context.signal) : origin;
}

function withKey(location: Location, key: string): Location {
  if (location.type !== 'git' && location.type !== 'raw') return { ...location, key };
  throw new Error(`a ${location.type} input has no keys to gather`);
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

function explain(error: unknown): string {
  const isOfFile = error instanceof Error && 'path' in error && 'syscall' in error;
  if (!isOfFile) return messageOf(error);
  const path = String(error.path).replace(/^\/proc\/self\/fd\/\d+\/?/, '');
  return `${error.syscall} ${path}: ${reasonOf(error)}`;
}
