// With no container to hold them, a step's inputs go to their paths on this machine for the time of the run.
import { cpSync, existsSync, lstatSync, realpathSync, rmdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fetchFile, localFile } from '../artifacts/load/from-file.ts';
import { loadInputs } from '../artifacts/load/load.ts';
import type { Origin } from '../artifacts/load/origin.ts';
import { removeTree } from '../artifacts/load/place.ts';
import type { Destination } from '../artifacts/save/destination.ts';
import { pathDestination } from '../artifacts/save/to-path.ts';
import type { ArtifactSpec } from '../artifacts/spec.ts';
import type { Environment } from '../base/environment.ts';
import { quote } from '../base/errors.ts';
import type { Orders } from '../osspecific/system.ts';
import { hasUploads } from '../pod/template.ts';
import { startUploads } from '../wait/outputs/uploads.ts';
import type { Step } from '../wait/step.ts';
import type { StartUploads } from '../wait/wait.ts';
import { splitPair } from './pairs.ts';

export interface ArtifactOptions {
  /** Each is `name=path`. */
  artifact?: string[];
  artifactDir?: string;
  secretsDir?: string;
}

/** Disposal removes the inputs. */
export interface LocalArtifacts extends Disposable {
  startUploads: StartUploads | undefined;
}

const DEFAULT_FOLDER = 'artifacts';

export async function prepareArtifacts(
  local: Step,
  options: ArtifactOptions,
  env: Environment,
  orders: Orders,
): Promise<LocalArtifacts> {
  const step = {
    ...local,
    paths: { ...local.paths, secrets: options.secretsDir ?? local.paths.secrets },
  };
  const { template, paths, log } = step;
  const supplied = new Map((options.artifact ?? []).map((text) => splitPair('--artifact', text)));
  for (const name of supplied.keys()) {
    if (template.inputArtifacts.some((input) => input.name === name)) continue;
    throw new Error(`--artifact: the template has no input artifact ${quote(name)}`);
  }
  using cleanUp = new DisposableStack();
  for (const { name, path } of template.inputArtifacts) {
    if (path !== '') cleanUp.defer(claim(name, resolve(path)));
  }
  const signal = AbortSignal.any([orders.stop, orders.kill]);
  await loadInputs(
    template,
    { paths, env, log, signal },
    {
      destinationOf: ({ path }) => resolve(path),
      originOf(spec) {
        const path = supplied.get(spec.name);
        return path === undefined ? undefined : localOrigin(path, spec, signal);
      },
    },
  );

  const start: StartUploads = async (report) =>
    startUploads(
      step,
      { env, orders, fallback: (name) => keepIn(options.artifactDir ?? DEFAULT_FOLDER, name) },
      report,
    );
  const held = cleanUp.move();
  return {
    startUploads: hasUploads(template) ? start : undefined,
    [Symbol.dispose]: () => held.dispose(),
  };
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
function keepIn(folder: string, name: string): Destination {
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
