import { messageOf, quote } from '../../base/errors.ts';
import type { FileContent } from '../../base/files.ts';
import { isObject } from '../../base/json.ts';
import { PARAMETER_LIMIT_BYTES, receiveParameters } from '../../handover/parameters.ts';
import { system } from '../../osspecific/system.ts';
import {
  followOnVolumes,
  placeOnVolume,
  volumeOf,
  withInputMounts,
} from '../../osspecific/volumes.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Parameter, Template } from '../../pod/template.ts';
import type { Reported } from '../../taskresult/report.ts';

export interface CollectedParameters {
  parameters: Reported[];
  problems: string[];
}

/** Every declared parameter, with a value wherever one can be had. `absence` says why none was handed over. */
export function collectParameters(
  template: Template,
  paths: Paths,
  absence: string,
): CollectedParameters {
  const received = receiveParameters(paths, template.parameters.length);
  const problems: string[] = [];
  const parameters = template.parameters.map((parameter): Reported => {
    const declared = {
      ...(isObject(parameter.json.value) && parameter.json.value),
      name: parameter.name,
    };
    if (parameter.path === '') return declared;
    // The volume has the newer file. The emissary's copy serves where we may not or can't read it.
    const content = readFromVolume(parameter, template, paths) ?? received.get(parameter.name);
    try {
      return {
        ...declared,
        value: valueOf(parameter, content ?? { kind: 'unreadable', cause: absence }),
      };
    } catch (error) {
      problems.push(`output parameter ${quote(parameter.name)}: ${messageOf(error)}`);
      return declared;
    }
  });
  return { parameters, problems };
}

function readFromVolume(
  { path }: Parameter,
  template: Template,
  paths: Paths,
): FileContent | undefined {
  const mounts = withInputMounts(template, paths);
  if (placeOnVolume(path, mounts, paths) === undefined) return undefined;
  try {
    const place = followOnVolumes(path, mounts, paths, { keepsLastLink: false });
    const content = volumeOf(place, mounts, paths).read(place, PARAMETER_LIMIT_BYTES);
    return content.kind === 'unreadable' ? undefined : content;
  } catch {
    // A link leads off the volumes, where only the emissary can follow it.
    return undefined;
  }
}

function valueOf({ path, fallback }: Parameter, content: FileContent): string {
  if (content.kind === 'unreadable') {
    if (fallback !== undefined) return system.trimValue(fallback);
    throw new Error(`open ${path}: ${content.cause}`);
  }
  if (content.kind === 'refused') throw new Error(`${path} ${content.cause}`);
  return system.trimValue(content.bytes.toString());
}
