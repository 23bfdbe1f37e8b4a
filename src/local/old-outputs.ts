// On this machine an output's path outlives the run, so a step that writes nothing would seem to work.
import { lstatSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from '../base/errors.ts';
import type { Template } from '../pod/template.ts';

export interface OldOutputs {
  /** The checkpoints whose paths have files already. A restore would replace those. */
  occupied: string[];
  /** Names the outputs with files that the step has not written since. */
  warnings: () => string[];
}

/** Call it before the step. */
export function watchOutputs({ parameters, outputArtifacts }: Template): OldOutputs {
  const stored = outputArtifacts.filter(({ options }) => options.when !== 'never');
  const outputs = [...parameters, ...stored].map(({ name, path }) => ({
    name,
    path,
    before: stampsOf(path),
  }));
  const occupied = outputArtifacts
    .filter(({ path, options }) => options.checkpointMs > 0 && stampsOf(path).size > 0)
    .map(({ name }) => name);
  const warnings = (): string[] =>
    outputs.flatMap(({ name, path, before }) => {
      const old = [...before]
        .filter(([file, stamp]) => stampOf(file) === stamp)
        .map(([file]) => file);
      const [first] = old;
      if (first === undefined) return [];
      const more = old.length > 1 ? `, nor ${old.length - 1} more in ${path}` : '';
      return `output ${quote(name)} holds what was there before this run: the step didn't write ${first}${more}. A pod would start without that, as --container does`;
    });
  return { occupied, warnings };
}

function stampsOf(path: string): Map<string, string> {
  try {
    const files = statSync(path).isDirectory()
      ? readdirSync(path, { recursive: true, withFileTypes: true })
          .filter((entry) => !entry.isDirectory())
          .map((entry) => join(entry.parentPath, entry.name))
      : [path];
    return new Map(files.map((file) => [file, stampOf(file) ?? '']));
  } catch {
    // It isn't there, or saving it will fail too, and say why.
    return new Map();
  }
}

/** No program can set the time of a file's last change, as it can that of its content. */
function stampOf(file: string): string | undefined {
  try {
    const { ino, ctimeNs } = lstatSync(file, { bigint: true });
    return `${ino} ${ctimeNs}`;
  } catch {
    return undefined;
  }
}
