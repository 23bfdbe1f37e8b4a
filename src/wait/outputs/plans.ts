import { basename } from 'node:path';
import type { Destination } from '../../artifacts/save/destination.ts';
import { storeDestination } from '../../artifacts/save/to-store.ts';
import { readSpec } from '../../artifacts/spec.ts';
import type { Json } from '../../base/json.ts';
import { field, isObject } from '../../base/json.ts';
import { parcelOf } from '../../handover/protocol.ts';
import type { Reach } from '../../handover/receive.ts';
import { artifactSource } from '../../handover/receive.ts';
import { placeOnVolume } from '../../osspecific/volumes.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import type { Location } from '../../stores/location.ts';
import { generateLocation, keyOnlyForm, resolveLocation } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { Reported } from '../../taskresult/report.ts';
import { logSource } from './log-source.ts';
import type { Plan } from './output.ts';

export interface Planning extends Reach {
  context: StoreContext;
  /** For a run outside a pod: the place of an output that has no location, by its file's name. */
  fallback: ((fileName: string) => Destination) | undefined;
}

export function planArtifact(artifact: ArtifactEntry, index: number, planning: Planning): Plan {
  const { template, paths } = planning;
  const { json, name, path, isOptional, level, format = 'tar' } = readSpec(artifact);
  const base = /^\.{0,2}$/.test(basename(path)) ? name : basename(path);
  const isOnVolume = placeOnVolume(path, template, paths) !== undefined;
  const fileName = { tar: `${name}.tgz`, zip: `${name}.zip`, none: base }[format];
  // As Argo's executor names it.
  const rootName = (isFolder: boolean): string =>
    format === 'zip' && isFolder && !isOnVolume ? name : base;
  return {
    name,
    path,
    isOptional,
    source: artifactSource(path, parcelOf(paths, index), planning),
    packing: { format, level, rootName },
    locate: () => locate(json, name, fileName, planning),
  };
}

export function planLog(container: string, planning: Planning): Plan {
  const name = `${container}-logs`;
  return {
    name,
    path: `the log of ${container}`,
    isOptional: false,
    source: logSource(planning.paths, container),
    packing: { format: 'none', level: 0, rootName: () => name },
    locate: () => locate({ value: {}, at: name }, name, `${container}.log`, planning),
  };
}

async function locate(
  artifact: Json,
  name: string,
  fileName: string,
  { template, context, fallback }: Planning,
): ReturnType<Plan['locate']> {
  const declared: Reported = { ...(isObject(artifact.value) && artifact.value), name };
  const archive = field(template.json, 'archiveLocation');
  const own = resolveLocation(artifact, archive);
  if (own) return { destination: await open(own, artifact, context), reported: declared };
  if (fallback && resolveLocation(archive, archive) === undefined) {
    return { destination: fallback(fileName), reported: declared };
  }
  const generated = generateLocation(archive, fileName);
  const reported = { ...declared, ...keyOnlyForm(generated) };
  return {
    destination: await open(generated, { ...artifact, value: reported }, context),
    reported,
  };
}

async function open(
  location: Location,
  artifact: Json,
  context: StoreContext,
): Promise<Destination> {
  if (location.type === 'plugin') {
    return (await import('../../artifacts/plugin/destination.ts')).pluginDestination(
      location,
      artifact,
      context,
    );
  }
  if (location.type === 'git' || location.type === 'raw') {
    throw new Error(`${location.type} can only be the location of an input`);
  }
  return storeDestination(await openStore(location, context), location.key, context);
}
