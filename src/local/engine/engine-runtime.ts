import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf, quote } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import { itemsOf } from '../../base/json.ts';
import { podPaths } from '../../pod/paths.ts';
import { nameOf } from '../json.ts';
import type { Plan } from '../plan.ts';
import type { LocalContainer } from '../pod-spec.ts';
import type { Runtime, Scratch } from '../runtime.ts';
import { runToEnd } from '../runtime.ts';
import type { Image } from './engine.ts';
import { ask, findEngine, findImage } from './engine.ts';
import { commandOf, containerFlags, leftOut } from './flags.ts';
import { makeVolumes, mountFlag } from './volumes.ts';

export interface EngineRequest {
  /** The default is podman, or else docker. */
  engine: string | undefined;
  /** Folders of this machine, by the volume that they stand in for. */
  volumes: Map<string, string>;
}

const INSIDE = podPaths('', '');
/** No container of a pod can have this name. */
const NETWORK = '_network';
/** What a line of `--env-file` can hold. */
const ONE_LINE = /^[\w.-]+=[^\r\n]{0,15000}$/;

/** Runs each container in its own image. They share a network, and their files are under the scratch folder. */
export async function engineRuntime(
  { pod, template, objects }: Plan,
  request: EngineRequest,
  scratch: Scratch,
  signal: AbortSignal,
): Promise<Runtime> {
  if (process.platform !== 'linux') throw new Error('--container works only on Linux');
  const { root, paths, logFlags } = scratch;
  const engine = await findEngine(request.engine);
  const isPodman = basename(engine).includes('podman');
  const volumes = makeVolumes(pod, request.volumes, objects, scratch);
  const launches = new Map<LocalContainer, { image: Image; flags: string[]; argv: string[] }>();
  for (const container of pod.containers) {
    const mayPull = textAt(container.json, 'imagePullPolicy') !== 'Never';
    if (container.image === '') throw new Error(`container ${quote(container.name)} has no image`);
    const image = await findImage(engine, container.image, mayPull, signal);
    const flags = containerFlags(container, pod.securityContext, image);
    launches.set(container, { image, flags, argv: commandOf(container, image, INSIDE.script) });
  }

  // One for all containers, as on this machine.
  makeFolder(dirname(paths.terminationLog));
  writeFileSync(paths.terminationLog, '');
  chmodSync(paths.terminationLog, 0o666);

  const made: string[] = [];
  const idOf = (name: string): string => `${basename(root)}-${name}`;
  const runArguments = (name: string, image: Image, flags: string[], argv: string[]): string[] => {
    made.unshift(idOf(name));
    return [
      'run',
      `--name=${idOf(name)}`,
      '--pull=never',
      // Under SELinux the containers couldn't use the scratch folder otherwise.
      '--security-opt=label=disable',
      // Kubernetes gives a read-only container no /tmp.
      ...(isPodman ? ['--read-only-tmpfs=false'] : []),
      mountFlag(paths.shared, INSIDE.shared),
      ...flags,
      `--entrypoint=${INSIDE.shared}/argoexec`,
      image.id,
      ...logFlags,
      'emissary',
      '--',
      ...argv,
    ];
  };

  /** An emissary that stays paused holds the network, so that it outlives each of the containers. */
  const holdNetwork = async (image: Image): Promise<string[]> => {
    if (pod.containers.filter(({ role }) => role !== 'init').length < 2) return [];
    const flags = [
      '--detach',
      '--env=ARGO_DEBUG_PAUSE_BEFORE=true',
      `--env=ARGO_CONTAINER_NAME=${NETWORK}`,
    ];
    await ask(engine, runArguments(NETWORK, image, flags, ['true']), root);
    return [`--network=container:${idOf(NETWORK)}`];
  };
  let network: Promise<string[]> | undefined;

  const mountsOf = (container: LocalContainer): string[] => {
    // An input on a volume is there already, and an optional one may be missing.
    const inputs = itemsOf(jsonAt(template, 'inputs', 'artifacts'))
      .map((input) => [join(paths.inputArtifacts, nameOf(input)), textAt(input, 'path')] as const)
      .filter(([file]) => container.role === 'main' && existsSync(file));
    return [
      ...volumes.flagsOf(container),
      ...inputs.map(([file, path]) => mountFlag(file, path)),
      ...(container.takesScript ? [mountFlag(paths.script, INSIDE.script)] : []),
      mountFlag(paths.terminationLog, INSIDE.terminationLog),
    ];
  };

  return {
    containers: pod.containers,
    mounts: volumes.readable,
    inside: INSIDE,
    notes: [
      `Running with ${engine}: ${pod.containers.map(({ name, image }) => `${name} in ${image}`).join(', ')}.`,
      ...volumes.notes,
      ...pod.containers.flatMap(leftOut),
    ],
    async run(container, base) {
      const { name } = container;
      const launch = launches.get(container);
      if (launch === undefined) throw new Error(`container ${quote(name)} is not of this pod`);
      // No value goes on the command line, which every user can read.
      const variables = Object.entries({ ...base, ...Object.fromEntries(container.env) });
      const { short = [], long = [] } = Object.groupBy(variables, (pair) =>
        ONE_LINE.test(pair.join('=')) ? 'short' : 'long',
      );
      const file = join(root, `${name}.env`);
      writeFileSync(file, short.map((pair) => `${pair.join('=')}\n`).join(''));
      const flags = [
        ...(await (network ??= holdNetwork(launch.image))),
        ...launch.flags,
        ...mountsOf(container),
        `--env-file=${file}`,
        ...long.map(([key]) => `--env=${key}`),
      ];
      // podman's monitor leaves a file in its working directory after an OOM kill.
      const options = { cwd: root, env: { ...process.env, ...Object.fromEntries(long) } };
      return runToEnd(engine, runArguments(name, launch.image, flags, launch.argv), options);
    },
    async [Symbol.asyncDispose]() {
      const warn = (error: unknown): void => console.error(`Warning: ${messageOf(error)}`);
      // One at a time, since the holder of the network can't go before the others.
      for (const id of made) {
        await ask(engine, [
          'rm',
          '--force',
          '--volumes',
          ...(isPodman ? ['--time=0', '--ignore'] : []),
          id,
        ]).catch(warn);
      }
      // Without root, what a container's other users wrote can be removed only in podman's namespace.
      if (isPodman && process.getuid?.() !== 0 && made.length > 0)
        await ask(engine, ['unshare', 'rm', '-rf', root]).catch(warn);
    },
  };
}
