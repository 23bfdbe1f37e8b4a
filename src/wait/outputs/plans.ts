import { basename } from 'node:path';
import { DEFAULT_LEVEL } from '../../archive/deflate.ts';
import { openDestination } from '../../artifacts/save/open-destination.ts';
import type { StoreOptions } from '../../artifacts/save/to-store.ts';
import { storeOptionsOf } from '../../artifacts/save/to-store.ts';
import { readSpec } from '../../artifacts/spec.ts';
import type { Json } from '../../base/json.ts';
import { field, isObject } from '../../base/json.ts';
import type { Receiver } from '../../handover/receive.ts';
import { placeOnVolume } from '../../osspecific/volumes.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import { generateLocation, isFull, keyOnlyForm, resolveLocation } from '../../stores/location.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { Reported } from '../../taskresult/report.ts';
import type { Step } from '../step.ts';
import { liveLogSaver } from './live-log.ts';
import { logSource } from './log-source.ts';
import type { Plan } from './output.ts';

export function planArtifact(
  step: Step,
  artifact: ArtifactEntry,
  index: number,
  receiver: Receiver,
): Plan {
  const { json, name, path, isOptional, level, format = 'tar' } = readSpec(artifact);
  const base = baseNameOf(artifact);
  const isOnVolume = placeOnVolume(path, step.template, step.paths) !== undefined;
  // As Argo's executor names it.
  const rootName = (isFolder: boolean): string =>
    format === 'zip' && isFolder && !isOnVolume ? name : base;
  return {
    name,
    path,
    isOptional,
    source: receiver.artifact(index, artifact, format === 'tar' && level === DEFAULT_LEVEL),
    when: artifact.options.when,
    packing: { format, level, rootName },
    locate: () => locate(step, json, name, fileNameOf(artifact), storeOptionsOf(artifact.options)),
  };
}

/** Under the archive location, for an artifact that has no key. */
export function fileNameOf(artifact: ArtifactEntry): string {
  const { name, format = 'tar' } = readSpec(artifact);
  return { tar: `${name}.tgz`, zip: `${name}.zip`, none: baseNameOf(artifact) }[format];
}

function baseNameOf({ name, path }: ArtifactEntry): string {
  return /^\.{0,2}$/.test(basename(path)) ? name : basename(path);
}

export function planLog(step: Step, container: string): Plan {
  const name = `${container}-logs`;
  const isLive = step.features.syncLogsMs > 0;
  return {
    name,
    path: `the log of ${container}`,
    isOptional: false,
    source: logSource(step.paths, container),
    packing: { format: 'none', level: 0, rootName: () => name },
    locate: () =>
      locate(step, { value: {}, at: name }, name, `${container}.log`, { willGrow: isLive }),
    when: 'always',
    ...(isLive && { save: liveLogSaver(step.paths, container) }),
  };
}

/** For a file that the executor makes itself. */
export function locateGenerated(
  step: Step,
  name: string,
  fileName: string,
): ReturnType<Plan['locate']> {
  return locate(step, { value: {}, at: name }, name, fileName, {});
}

async function locate(
  { template, stores, fallback }: Step,
  artifact: Json,
  name: string,
  fileName: string,
  options: StoreOptions,
): ReturnType<Plan['locate']> {
  const declared: Reported = { ...(isObject(artifact.value) && artifact.value), name };
  const archive = field(template.json, 'archiveLocation');
  const given = readLocation(artifact);
  if (fallback && !(given && isFull(given)) && readLocation(archive) === undefined) {
    return { destination: fallback(given?.key || fileName), reported: declared };
  }
  const own = resolveLocation(artifact, archive);
  if (own)
    return {
      destination: await openDestination(own, artifact, stores, options),
      reported: declared,
    };
  const generated = generateLocation(archive, fileName);
  const reported = { ...declared, ...keyOnlyForm(generated) };
  const destination = await openDestination(
    generated,
    { ...artifact, value: reported },
    stores,
    options,
  );
  return { destination, reported };
}
