// With no container to hold them, a step's inputs go to their paths on this machine for the time of the run.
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
import type { StopSignals } from '../osspecific/system.ts';
import type { Step } from '../wait/step.ts';
import { splitPair } from './pairs.ts';

export interface ArtifactOptions {
  /** Each is `name=path`. */
  artifact?: string[];
  artifactDir?: string;
  secretsDir?: string;
}

const DEFAULT_FOLDER = 'artifacts';

/** Disposal removes the inputs. */
export async function prepareArtifacts(
  { template, stores }: Step,
  options: ArtifactOptions,
  signals: StopSignals,
): Promise<Disposable> {
  const supplied = new Map((options.artifact ?? []).map((text) => splitPair('--artifact', text)));
  for (const name of supplied.keys()) {
    if (template.inputArtifacts.some((input) => input.name === name)) continue;
    throw new Error(`--artifact: the template has no input artifact ${quote(name)}`);
  }
  using cleanUp = new DisposableStack();
  for (const { name, path } of template.inputArtifacts) {
    if (path !== '') cleanUp.defer(claim(name, resolve(path)));
  }
  const signal = AbortSignal.any([signals.stop, signals.kill]);
  await loadInputs(
    template,
    { ...stores, signal },
    {
      destinationOf: ({ path }) => resolve(path),
      originOf(spec) {
        const path = supplied.get(spec.name);
        return path === undefined ? undefined : localOrigin(path, spec, signal);
      },
    },
  );
  return cleanUp.move();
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
    // A mistyped path must not pass for an optional input that is missing.
    find: async () => async (scratch, access) => {
      if (statSync(path).isFile())
        return fetchFile(localFile(path, copy), spec, scratch, access, signal);
      await copy(join(scratch, 'copy'));
      return Buffer.from(join(scratch, 'copy'));
    },
  };
}

/** Never over files of the user's: a step's output may have any name. */
export function keepLocally(options: ArtifactOptions, key: string): Destination {
  const [folder, name] = [options.artifactDir ?? DEFAULT_FOLDER, basename(key)];
  let path = join(folder, name);
  for (let count = 2; existsSync(path); count++) path = join(folder, `${count}-${name}`);
  const { description, writeFile, writeFolder } = pathDestination(path);
  const announce = (): void => console.error(`Saved ${path}`);
  return {
    description,
    writeFile: (bytes, expected) => writeFile(bytes, expected).then(announce),
    writeFolder: (items, isLast) => writeFolder(items, isLast).then(announce),
  };
}
