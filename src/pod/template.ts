import { parseDuration } from '../base/duration.ts';
import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, isObject, isPresent, itemsOf, scalarTextOf, textOf } from '../base/json.ts';
import { parseInteger } from '../base/numbers.ts';
import { ANNOTATION_PREFIX, refusal } from './annotations.ts';
import type { ArtifactOptions } from './artifact-options.ts';
import { readArtifactOptions } from './artifact-options.ts';

/** The only container that yields outputs and a result. */
export const MAIN = 'main';
export const WAIT = 'wait';

const OTHER_RETRY_FIELDS = ['.exitCode', '.status', '.duration'];
const PROBES = ['livenessProbe', 'readinessProbe', 'startupProbe'];

/** What the executor needs of a step's template. */
export interface Template {
  json: Json;
  /** `main`, or every member of a containerSet. */
  mains: Member[];
  sidecars: string[];
  /** Whether the standard output of `main` can be the step's result. */
  yieldsResult: boolean;
  script: string | undefined;
  attempts: number;
  retryPauseMs: number;
  /** The mount paths that executor containers can reach too. */
  mounts: string[];
  parameters: Parameter[];
  inputArtifacts: ArtifactEntry[];
  /** Empty for a resource or data template, which has no files to save. */
  outputArtifacts: ArtifactEntry[];
  archivesLogs: boolean;
  /** Whether the command of `main` is argoexec itself, which completes the task result. */
  runsExecutor: boolean;
  isDaemon: boolean;
  /** Whether its retry expression reads the node's message, which we must then add nothing to. */
  retryReadsMessage: boolean;
}

export interface Member {
  name: string;
  dependencies: string[];
  /** Whether it does no harm that the container runs on after its command has ended. */
  mayLinger: boolean;
}

export interface Parameter {
  json: Json;
  name: string;
  /** Empty if the value doesn't come from a file. */
  path: string;
  fallback: string | undefined;
}

export interface ArtifactEntry {
  json: Json;
  name: string;
  path: string;
  options: ArtifactOptions;
}

export function readTemplate(json: Json): Template {
  if (!isObject(json.value)) throw new Error(`${json.at} must be an object`);
  const set = field(json, 'containerSet');
  const script = field(json, 'script');
  const body = isPresent(set) ? set : isPresent(script) ? script : field(json, 'container');
  const retry = field(set, 'retryStrategy');
  const pause = field(retry, 'duration');
  const outputs = field(json, 'outputs');
  const runsExecutor = isPresent(field(json, 'resource')) || isPresent(field(json, 'data'));
  const artifacts = readArtifacts(json, outputs);
  const parameters = itemsOf(field(outputs, 'parameters')).map(readParameter);
  checkFactPaths(artifacts, parameters);
  const isDaemon = flagOf(field(json, 'daemon'));
  const mayLinger = !runsExecutor && !isDaemon;
  const only: Member = { name: MAIN, dependencies: [], mayLinger: mayLinger && !isProbed(body) };
  const mains = isPresent(set) ? readMembers(set, mayLinger) : [only];
  return {
    json,
    mains,
    sidecars: itemsOf(field(json, 'sidecars')).map(readContainerName),
    yieldsResult: isPresent(body) && mains.some((member) => member.name === MAIN),
    script: isPresent(script) ? textOf(field(script, 'source')) : undefined,
    attempts: readAttempts(field(retry, 'retries')),
    retryPauseMs: textOf(pause) === '' ? 0 : parseDuration(pause.at, textOf(pause)),
    mounts: itemsOf(field(body, 'volumeMounts'))
      .map((mount) => textOf(field(mount, 'mountPath')))
      // A named pipe or a share, which the controller gives to no executor container.
      .filter((mount) => !mount.startsWith('\\\\')),
    parameters,
    inputArtifacts: readArtifacts(json, field(json, 'inputs')),
    outputArtifacts: artifacts.filter(() => !runsExecutor),
    archivesLogs: flagOf(field(field(json, 'archiveLocation'), 'archiveLogs')),
    runsExecutor,
    isDaemon,
    retryReadsMessage: readsMessage(textOf(field(field(json, 'retryStrategy'), 'expression'))),
  };
}

/** Any use of `lastRetry` but for its other fields may reach the message. */
export function readsMessage(expression: string): boolean {
  const uses = expression.split('lastRetry').slice(1);
  return uses.some((use) => !OTHER_RETRY_FIELDS.some((name) => use.startsWith(name)));
}

export function mainNames(template: Template): string[] {
  return template.mains.map((member) => member.name);
}

/** Whether `wait` has anything to put in a store. */
export function hasUploads(template: Template): boolean {
  return template.archivesLogs || template.outputArtifacts.length > 0;
}

/**
 * Stands for a container that `podSpecPatch` added, which the controller wraps but doesn't name. No
 * real name has a `_`. PID 1 tells no two containers apart, and nothing needs to find that one.
 */
export function namelessContainer(pid: number): string {
  return `nameless_${pid === 1 ? String(Math.random()).slice(2) : String(pid)}`;
}

/** A container's name becomes a folder's. */
export function checkContainerName(subject: string, name: string): string {
  if (name === '' || name.startsWith('.') || name.includes('/') || name.includes('\\')) {
    throw new Error(`${subject}: ${quote(name)} is not a container's name`);
  }
  return name;
}

function readMembers(set: Json, mayLinger: boolean): Member[] {
  const containers = field(set, 'containers');
  const members: Member[] = itemsOf(containers).map((container) => ({
    name: readContainerName(container),
    dependencies: itemsOf(field(container, 'dependencies')).map(textOf),
    mayLinger: mayLinger && !isProbed(container),
  }));
  checkDependencies(containers.at, members);
  return members;
}

function isProbed(container: Json): boolean {
  return PROBES.some((name) => isPresent(field(container, name)));
}

/** A dependency that can never end would hold the pod for ever. */
function checkDependencies(subject: string, members: Member[]): void {
  const ready = new Set<string>();
  let blocked = members;
  while (blocked.length > 0) {
    const next = blocked.filter((member) => !member.dependencies.every((name) => ready.has(name)));
    if (next.length === blocked.length) {
      const names = blocked.map((member) => quote(member.name)).join(', ');
      throw new Error(`${subject}: the dependencies of ${names} are unknown or form a cycle`);
    }
    for (const member of blocked) if (!next.includes(member)) ready.add(member.name);
    blocked = next;
  }
}

function readContainerName(container: Json): string {
  const name = field(container, 'name');
  return checkContainerName(name.at, textOf(name));
}

function readAttempts(retries: Json): number {
  if (!isPresent(retries)) return 1;
  const count = parseInteger(scalarTextOf(retries));
  if (!(count >= 0)) throw new Error(`${retries.at} must be a whole number`);
  return Math.max(count, 1);
}

function readParameter(json: Json): Parameter {
  const source = field(json, 'valueFrom');
  const fallback = field(source, 'default');
  return {
    json,
    name: textOf(field(json, 'name')),
    path: textOf(field(source, 'path')),
    fallback: isPresent(fallback) ? scalarTextOf(fallback) : undefined,
  };
}

/** A digest or a key reaches nobody but by a parameter. */
function checkFactPaths(artifacts: ArtifactEntry[], parameters: Parameter[]): void {
  const taken: string[] = [];
  for (const { name, options } of artifacts) {
    for (const path of [options.digestTo, options.keyTo].filter((each) => each !== '')) {
      const option = `${name}.${path === options.keyTo ? 'key-to' : 'digest-to'}`;
      const subject = `annotation ${ANNOTATION_PREFIX}${option}`;
      if (taken.includes(path)) throw refusal(subject, path, 'is given twice');
      if (!parameters.some((parameter) => parameter.path === path)) {
        throw refusal(subject, path, 'is the valueFrom.path of no output parameter');
      }
      taken.push(path);
    }
  }
}

function readArtifacts(template: Json, holder: Json): ArtifactEntry[] {
  return itemsOf(field(holder, 'artifacts')).map((json): ArtifactEntry => {
    const name = textOf(field(json, 'name'));
    const options = readArtifactOptions(template, name);
    return { json, name, path: textOf(field(json, 'path')), options };
  });
}
