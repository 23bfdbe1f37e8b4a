import { quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, isPresent, itemsOf, scalarTextOf } from '../base/json.ts';
import { merge } from '../base/merge.ts';
import { checkContainerName, MAIN } from '../pod/template.ts';
import { environmentOf, expand } from './environment.ts';
import { nameOf, withFields } from './json.ts';
import { parseManifests } from './manifest-file.ts';
import type { Objects } from './objects.ts';
import type { Scope } from './tags/scope.ts';

/** What the controller would ask of the kubelet, less the executor's own containers. */
export interface PodSpec {
  name: string;
  /** The init containers, the main ones and the sidecars, in that order. */
  containers: LocalContainer[];
  volumes: Json[];
  securityContext: Json;
  /** Empty for the default. */
  graceSeconds: string;
}

export interface LocalContainer {
  json: Json;
  name: string;
  role: 'init' | 'main' | 'sidecar';
  image: string;
  /** Empty if the image is to supply it. */
  command: string[];
  args: string[];
  /** Whether the path of the script's source follows the arguments. */
  takesScript: boolean;
  env: Map<string, string>;
  mounts: Json[];
}

export function podSpecOf(template: Json, workflow: Json, scope: Scope, objects: Objects): PodSpec {
  const mains = mainsOf(template);
  const mainNames = mains.map(nameOf);
  const claims = itemsOf(field(workflow, 'volumeClaimTemplates')).map((claim) => ({
    name: nameOf(field(claim, 'metadata')),
    persistentVolumeClaim: {},
  }));
  const shared = scope.fillAll(field(workflow, 'volumes')).value ?? [];
  const security = [template, workflow]
    .map((each) => field(each, 'securityContext'))
    .find(isPresent);
  const unpatched = {
    containers: [...mains, ...itemsOf(field(template, 'sidecars'))].map(({ value }) => value),
    initContainers: field(template, 'initContainers').value,
    volumes: merge(merge(claims, shared), field(template, 'volumes').value),
    securityContext: security?.value,
    terminationGracePeriodSeconds: field(workflow, 'terminationGracePeriodSeconds').value,
  };
  const patches = [scope.fillAll(field(workflow, 'podSpecPatch')), field(template, 'podSpecPatch')]
    .flatMap((patch) => parseManifests(patch.at, scalarTextOf(patch)))
    .map(({ value }) => value);
  const spec = { at: template.at, value: patches.reduce(merge, unpatched) };

  const mainMounts = itemsOf(
    field(mains.find((each) => nameOf(each) === MAIN) ?? spec, 'volumeMounts'),
  );
  const read = (patched: Json, role: LocalContainer['role']): LocalContainer => {
    const name = checkContainerName(patched.at, nameOf(patched));
    // Messages name the place in the user's file.
    const json = { ...patched, at: mains.find((each) => nameOf(each) === name)?.at ?? patched.at };
    if (role === 'init' && textAt(json, 'restartPolicy') === 'Always') {
      throw new Error(
        `init container ${quote(name)} never ends: list it under sidecars to run it here`,
      );
    }
    const env = environmentOf(json, field(template, 'metadata'), scope, objects);
    const words = (key: string): string[] =>
      itemsOf(field(json, key)).map((word) => expand(scalarTextOf(word), env));
    const mirrored = flagOf(field(json, 'mirrorVolumeMounts')) ? mainMounts : [];
    return {
      json,
      name,
      role,
      env,
      image: textAt(json, 'image'),
      command: words('command'),
      args: words('args'),
      takesScript: name === MAIN && textAt(template, 'script', 'source') !== '',
      mounts: [...itemsOf(field(json, 'volumeMounts')), ...mirrored],
    };
  };
  // A patch may be meant for the executor's containers, which don't exist here.
  const usersOf = (key: string): Json[] =>
    itemsOf(field(spec, key)).filter((each) => !isPatchOfExecutor(each, mainNames));
  return {
    name: scope.get('pod.name'),
    containers: [
      ...usersOf('initContainers').map((each) => read(each, 'init')),
      ...usersOf('containers').map((each) =>
        read(each, mainNames.includes(nameOf(each)) ? 'main' : 'sidecar'),
      ),
    ],
    volumes: itemsOf(field(spec, 'volumes')),
    securityContext: field(spec, 'securityContext'),
    graceSeconds: scalarTextOf(field(spec, 'terminationGracePeriodSeconds')),
  };
}

/** The key of a template under which its main containers and their shared mounts are. */
export function bodyKey(template: Json): string {
  return ['containerSet', 'script'].find((key) => isPresent(field(template, key))) ?? 'container';
}

function mainsOf(template: Json): Json[] {
  const body = field(template, bodyKey(template));
  if (bodyKey(template) !== 'containerSet') return [withFields(body, { name: MAIN })];
  return itemsOf(field(body, 'containers')).map((member) => {
    const mounts = [member, body].flatMap((each) => itemsOf(jsonAt(each, 'volumeMounts')));
    return withFields(member, { volumeMounts: mounts.map(({ value }) => value) });
  });
}

function isPatchOfExecutor(container: Json, mainNames: string[]): boolean {
  const name = nameOf(container);
  const isOwn = mainNames.includes(name) || isPresent(field(container, 'command'));
  return ['init', 'wait', 'supervisor', MAIN].includes(name) && !isOwn;
}
