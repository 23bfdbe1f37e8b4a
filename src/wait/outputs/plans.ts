// Where each output goes, and how. Nothing after this reads the template's JSON for that.
import { basename } from 'node:path';
import type { Packing } from '../../artifacts/save/pack.ts';
import { ownerMark } from '../../artifacts/save/owner.ts';
import type { StoreOptions } from '../../artifacts/save/to-store.ts';
import { storeOptionsOf } from '../../artifacts/save/to-store.ts';
import { readSpec } from '../../artifacts/spec.ts';
import type { Json } from '../../base/json.ts';
import { field, isObject } from '../../base/json.ts';
import { placeOnVolume } from '../../osspecific/volumes.ts';
import type { ArtifactOptions } from '../../pod/artifact-options.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import { mainNames, WAIT } from '../../pod/template.ts';
import type { Location } from '../../stores/location.ts';
import { generateLocation, isFull, keyOnlyForm, resolveLocation } from '../../stores/location.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { Reported } from '../../taskresult/report.ts';
import type { Step } from '../step.ts';

const EXECUTOR_CONTAINERS = ['init', WAIT, 'supervisor'];

/** `local` is a key in the repository of `run`. `nowhere` is an error only once there is something to save. */
export type Place =
  | { kind: 'store'; location: Location }
  | { kind: 'local'; key: string }
  | { kind: 'nowhere'; fault: unknown };

interface Common {
  name: string;
  /** What messages call its source. */
  path: string;
  place: Place;
  storeOptions: StoreOptions;
  packing: Packing;
  when: ArtifactOptions['when'];
  /** Whether it may be missing. */
  isOptional: boolean;
  /** What the task result says of it, once it is stored. */
  reported: Reported;
}

export interface ArtifactPlan extends Common {
  kind: 'artifact';
  /** Its place in the template. */
  index: number;
  options: ArtifactOptions;
  /** What its checkpoints go beside: its own full location, or else the pod's folder in the repository. */
  home: Place;
}

export interface LogPlan extends Common {
  kind: 'log';
  container: string;
  role: 'main' | 'sidecar' | 'executor';
}

/** A file that the executor makes itself. */
export interface GeneratedPlan extends Common {
  kind: 'generated';
}

export type OutputPlan = ArtifactPlan | LogPlan | GeneratedPlan;

/** The artifacts in the template's order, then the logs, then the stats. */
export function planOutputs(step: Step): OutputPlan[] {
  const { template, features } = step;
  const logs = (role: LogPlan['role'], isWanted: boolean, containers: string[]): LogPlan[] =>
    isWanted ? containers.map((container) => planLog(step, container, role)) : [];
  return [
    ...template.outputArtifacts.map((artifact, index) => planArtifact(step, artifact, index)),
    ...logs('main', template.archivesLogs, mainNames(template)),
    ...logs('sidecar', features.sidecarLogs, template.sidecars),
    ...logs('executor', features.executorLogs, EXECUTOR_CONTAINERS),
    ...(features.stats ? mainNames(template).flatMap((name) => planStats(step, name)) : []),
  ];
}

function planArtifact(step: Step, artifact: ArtifactEntry, index: number): ArtifactPlan {
  const { json, name, path, options } = artifact;
  const home = locate(step, hasFullLocation(json) ? json : { value: {}, at: name }, name).place;
  const own = { kind: 'artifact', index, path, options, when: options.when, home } as const;
  try {
    const { isOptional, level, format = 'tar' } = readSpec(artifact);
    const root = /^\.{0,2}$/.test(basename(path)) ? name : basename(path);
    const isOnVolume = placeOnVolume(path, step.template, step.paths) !== undefined;
    // As Argo's executor names it.
    const folderRoot = format === 'zip' && !isOnVolume ? name : root;
    const fileName = { tar: `${name}.tgz`, zip: `${name}.zip`, none: root }[format];
    return {
      ...planFile(step, name, fileName, json, storeOptionsOf(options)),
      ...own,
      isOptional,
      packing: { format, level, root, folderRoot },
    };
  } catch (fault) {
    return { ...planFile(step, name, name), ...own, place: { kind: 'nowhere', fault } };
  }
}

/** A malformed one counts too, so that its fault is the one that is named. */
function hasFullLocation(artifact: Json): boolean {
  try {
    const given = readLocation(artifact);
    return given !== undefined && isFull(given);
  } catch {
    return true;
  }
}

function planLog(step: Step, container: string, role: LogPlan['role']): LogPlan {
  const willGrow = step.features.syncLogsMs > 0;
  const file = planFile(step, `${container}-logs`, `${container}.log`, undefined, { willGrow });
  return { ...file, kind: 'log', container, role, path: `the log of ${container}` };
}

/** Without a repository the figures are only logged. */
function planStats(step: Step, container: string): GeneratedPlan[] {
  const base = `${container}-stats`;
  return [planFile(step, base, `${base}.json`), planFile(step, `${base}-chart`, `${base}.html`)]
    .filter(({ place }) => place.kind !== 'nowhere')
    .map((plan): GeneratedPlan => {
      // Argo's UI shows an artifact only if this says that it isn't packed.
      const reported = { ...plan.reported, archive: { none: {} } };
      const isTaken = step.template.outputArtifacts.some(({ name }) => name === plan.name);
      const fault = new Error('the template has an artifact of that name');
      const place: Place = isTaken ? { kind: 'nowhere', fault } : plan.place;
      return { ...plan, kind: 'generated', reported, place };
    });
}

/** One file, stored as it is. `fileName` is its name in the repository, if `json` gives it no key. */
function planFile(
  step: Step,
  name: string,
  fileName: string,
  json: Json = { value: {}, at: name },
  options: StoreOptions = {},
): Common {
  const { attempt } = step;
  const { place, generated } = locate(step, json, fileName);
  return {
    name,
    path: name,
    place,
    storeOptions: { ...options, owner: attempt && ownerMark(attempt, name) },
    packing: { format: 'none', level: 0, root: name },
    when: 'always',
    isOptional: false,
    reported: { ...(isObject(json.value) && json.value), name, ...generated },
  };
}

function locate(
  { template, repository }: Step,
  artifact: Json,
  fileName: string,
): { place: Place; generated?: object } {
  try {
    const archive = field(template.json, 'archiveLocation');
    const given = readLocation(artifact);
    if (repository && !(given && isFull(given)) && readLocation(archive) === undefined) {
      return { place: { kind: 'local', key: given?.key || fileName } };
    }
    const own = resolveLocation(artifact, archive);
    const location = own ?? generateLocation(archive, fileName);
    return {
      place: { kind: 'store', location },
      ...(!own && { generated: keyOnlyForm(location) }),
    };
  } catch (fault) {
    return { place: { kind: 'nowhere', fault } };
  }
}
