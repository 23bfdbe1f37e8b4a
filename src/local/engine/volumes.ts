import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { quote } from '../../base/errors.ts';
import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, isPresent, itemsOf, keysOf } from '../../base/json.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import { MAIN } from '../../pod/template.ts';
import { expand } from '../environment.ts';
import { nameOf } from '../json.ts';
import type { Objects } from '../objects.ts';
import type { LocalContainer, PodSpec } from '../pod-spec.ts';
import type { Scratch } from '../runtime.ts';

export interface Volumes {
  /** The main container's mounts that lie under `paths.mainVolumes`. The emissary sends what is on any other. */
  readable: Json[];
  notes: string[];
  flagsOf: (container: LocalContainer) => string[];
}

/** Makes a folder for each volume that is mounted. `given` has the user's own folders, by volume. */
export function makeVolumes(
  pod: PodSpec,
  given: Map<string, string>,
  objects: Objects,
  { root, paths }: Scratch,
): Volumes {
  const used = new Set(pod.containers.flatMap(({ mounts }) => mounts.map(nameOf)));
  for (const [name, folder] of given) {
    if (!used.has(name)) throw new Error(`--volume: the step mounts no volume ${quote(name)}`);
    if (!existsSync(folder)) throw new Error(`--volume: there is no ${folder}`);
  }
  const mounts = pod.containers.find(({ name }) => name === MAIN)?.mounts ?? [];
  const whole = mounts.filter(
    (mount) =>
      subPathOf(mount) === '' &&
      !given.has(nameOf(mount)) &&
      mount === mounts.find((each) => nameOf(each) === nameOf(mount)),
  );
  const readable = whole.filter((mount) =>
    mounts.every((other) => whole.includes(other) || !isAtOrUnder(pathOf(other), pathOf(mount))),
  );

  const notes: string[] = [];
  const folders = new Map([...given].map(([name, folder]) => [name, resolve(folder)]));
  for (const name of used.difference(given)) {
    const volume = pod.volumes.find((each) => nameOf(each) === name);
    if (volume === undefined)
      throw new Error(`the volume ${quote(name)} is mounted, but not declared`);
    const mount = readable.find((each) => nameOf(each) === name);
    const folder = mount
      ? paths.mainVolumes + pathOf(mount)
      : join(root, 'volumes', String(folders.size));
    folders.set(name, makeOpenFolder(folder));
    const type = keysOf(volume).find((key) => key !== 'name') ?? 'emptyDir';
    if (type === 'secret' || type === 'configMap')
      writeKeys(folder, field(volume, type), type, objects);
    else if (type !== 'emptyDir') {
      notes.push(
        `The ${type} volume ${quote(name)} is an empty folder: give one with --volume ${name}=FOLDER.`,
      );
    }
  }

  const flagsOf = ({ mounts: own, env }: LocalContainer): string[] =>
    [...new Map(own.map((mount) => [pathOf(mount), mount]))].map(([path, mount]) => {
      const source = inside(folders.get(nameOf(mount)) ?? '', expand(subPathOf(mount), env));
      if (!existsSync(source)) makeOpenFolder(source);
      return mountFlag(source, path, flagOf(field(mount, 'readOnly')));
    });
  return { readable, notes, flagsOf };
}

export function mountFlag(source: string, target: string, isReadOnly = false): string {
  const odd = [source, target].find((path) => path.includes(':'));
  if (odd !== undefined) throw new Error(`can't mount ${odd}: its path has a colon`);
  return `--volume=${source}:${posix.resolve('/', target)}${isReadOnly ? ':ro' : ''}`;
}

function writeKeys(
  folder: string,
  source: Json,
  type: 'secret' | 'configMap',
  objects: Objects,
): void {
  const [kind, name] =
    type === 'secret'
      ? (['Secret', textAt(source, 'secretName')] as const)
      : (['ConfigMap', nameOf(source)] as const);
  const isOptional = flagOf(field(source, 'optional'));
  const data = objects.data(kind, name, isOptional);
  const items = isPresent(field(source, 'items'))
    ? itemsOf(field(source, 'items'))
    : [...data.keys()].map((key) => ({ at: source.at, value: { key, path: key } }));
  for (const item of items) {
    const content = data.get(textAt(item, 'key'));
    if (content === undefined && isOptional) continue;
    if (content === undefined)
      throw new Error(`the ${kind} ${quote(name)} has no key ${quote(textAt(item, 'key'))}`);
    const file = inside(folder, textAt(item, 'path'));
    makeOpenFolder(dirname(file));
    writeFileSync(file, content);
    // The files are ours and not the pod's group's, so every user must be able to read them.
    chmodSync(
      file,
      0o444 | Number(field(item, 'mode').value ?? field(source, 'defaultMode').value ?? 0o644),
    );
  }
}

/** The scratch folder above it keeps this machine's other users out. */
function makeOpenFolder(path: string): string {
  mkdirSync(path, { recursive: true });
  chmodSync(path, 0o777);
  return path;
}

function inside(folder: string, path: string): string {
  if (isAtOrUnder(join(folder, path), folder)) return join(folder, path);
  throw new Error(`the path ${quote(path)} leads out of its volume`);
}

function pathOf(mount: Json): string {
  return posix.resolve('/', textAt(mount, 'mountPath'));
}

function subPathOf(mount: Json): string {
  return textAt(mount, 'subPath') || textAt(mount, 'subPathExpr');
}
