// The artifact folder stands in for a repository, and the user's files for other steps' outputs.
import { cpSync, existsSync, lstatSync, realpathSync, rmdirSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { fetchFile, localFile } from '../artifacts/load/from-file.ts';
import { loadInputs } from '../artifacts/load/load.ts';
import type { Origin } from '../artifacts/load/origin.ts';
import { removeTree } from '../artifacts/load/place.ts';
import type { Destination } from '../artifacts/save/destination.ts';
import { pathDestination } from '../artifacts/save/to-path.ts';
import type { ArtifactSpec } from '../artifacts/spec.ts';
import { quote } from '../base/errors.ts';
import { makeFolder } from '../base/files.ts';
import { field } from '../base/json.ts';
import { isAtOrUnder } from '../pod/paths.ts';
import { isFull } from '../stores/location.ts';
import { readLocation } from '../stores/read-location.ts';
import type { Step } from '../wait/step.ts';

export interface ArtifactRequest {
  /** Paths of this machine, by the input that they supply. */
  artifacts: Map<string, string>;
  artifactFolder: string;
}

/**
 * With no container to hold them, inputs go to their paths on this machine, and disposal removes
 * them. `mounts` are the paths at which a pod would have volumes.
 */
export async function loadLocalInputs(
  { template, stores }: Step,
  mounts: string[],
  request: ArtifactRequest,
  isInContainer: boolean,
  signal: AbortSignal,
): Promise<Disposable> {
  for (const name of request.artifacts.keys()) {
    if (template.inputArtifacts.some((input) => input.name === name)) continue;
    throw new Error(`--artifact: the template has no input artifact ${quote(name)}`);
  }
  using cleanUp = new DisposableStack();
  for (const { name, path } of template.inputArtifacts) {
    if (path !== '' && !isInContainer) cleanUp.defer(claim(name, resolve(path)));
  }
  const hasRepository = readLocation(field(template.json, 'archiveLocation')) !== undefined;
  const originOf = (spec: ArtifactSpec, part?: string): Origin | undefined => {
    const given = request.artifacts.get(spec.name);
    // A mistyped path must not pass for an optional input that is missing.
    if (given !== undefined) return localOrigin(given, spec, signal);
    const location = readLocation(spec.json);
    if (location && (isFull(location) || hasRepository)) return undefined;
    if (spec.options.keys && part === undefined) return undefined;
    const key = part ?? location?.key;
    const kept = key ? versionsOf(request, key) : undefined;
    if (kept?.newest !== undefined) {
      console.error(`Loading ${kept.newest}`);
      return localOrigin(kept.newest, spec, signal);
    }
    if (spec.isOptional)
      return { description: kept?.next ?? spec.name, find: async () => undefined };
    throw new Error(
      `${kept ? `there is no ${kept.next}; ` : ''}give it with --artifact ${spec.name}=PATH`,
    );
  };
  // As in a pod, whose containers may each have another user.
  const umask = isInContainer ? process.umask(0) : undefined;
  try {
    const destinationOf = isInContainer ? undefined : ({ path }: ArtifactSpec) => resolve(path);
    makeFolder(stores.paths.temporary);
    await loadInputs(template, { ...stores, signal }, { destinationOf, originOf });
    // The controller mounts each input that has a location, and the kubelet makes a folder for a missing one.
    for (const { name, path, json } of template.inputArtifacts) {
      const location = readLocation(json);
      if (!location || !(isFull(location) || location.key)) continue;
      if (mounts.some((mount) => isAtOrUnder(path, mount))) continue;
      const place = isInContainer ? join(stores.paths.inputArtifacts, name) : resolve(path);
      if (!lstatSync(place, { throwIfNoEntry: false })) makeFolder(place);
    }
  } finally {
    if (umask !== undefined) process.umask(umask);
  }
  return cleanUp.move();
}

/** Never over files of the user's: a step's output may have any name. */
export function keepLocally(request: ArtifactRequest, key: string): Destination {
  const path = versionsOf(request, key).next;
  const { description, writeFile, writeFolder } = pathDestination(path);
  const announce = (): void => console.error(`Saved ${path}`);
  return {
    description,
    writeFile: (bytes, expected) => writeFile(bytes, expected).then(announce),
    writeFolder: (items) => writeFolder(items).then(announce),
  };
}

/** The files of a key are `NAME`, `2-NAME` and so on. No key leads out of the folder. */
function versionsOf(
  { artifactFolder }: ArtifactRequest,
  key: string,
): { newest: string | undefined; next: string } {
  const parts = key.split(/[/\\]/).filter((part) => !/^\.{0,2}$/.test(part));
  if (parts.length === 0) throw new Error(`the key ${quote(key)} names no file`);
  const first = join(artifactFolder, ...parts);
  let [newest, next]: [string | undefined, string] = [undefined, first];
  for (let count = 2; lstatSync(next, { throwIfNoEntry: false }); count++) {
    [newest, next] = [next, join(dirname(first), `${count}-${basename(first)}`)];
  }
  return { newest, next };
}

/** Gives what removes the input, and the folders that were made for it if they are empty then. */
function claim(name: string, path: string): () => void {
  if (lstatSync(path, { throwIfNoEntry: false })) {
    throw new Error(
      `input artifact ${quote(name)} would replace ${path} on this machine; move that away`,
    );
  }
  const made: string[] = [];
  for (let folder = dirname(path); !existsSync(folder); folder = dirname(folder)) made.push(folder);
  return () => {
    removeTree(path);
    try {
      for (const folder of made) rmdirSync(folder);
    } catch {
      // The command left files there.
    }
  };
}

function localOrigin(path: string, spec: ArtifactSpec, signal: AbortSignal): Origin {
  const copy = async (to: string): Promise<void> =>
    cpSync(realpathSync(path), to, {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
    });
  return {
    description: path,
    find: async () => async (scratch, access) => {
      if (statSync(path).isFile())
        return fetchFile(localFile(path, copy), spec, scratch, access, signal);
      await copy(join(scratch, 'copy'));
      return Buffer.from(join(scratch, 'copy'));
    },
  };
}
