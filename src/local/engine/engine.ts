import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { messageOf, quote } from '../../base/errors.ts';
import { textAt } from '../../base/json-path.ts';
import { field, itemsOf, parseJson, textOf } from '../../base/json.ts';
import { runToEnd } from '../runtime.ts';

const ENGINES = ['podman', 'docker'];

/** What a container takes from its image. */
export interface Image {
  id: string;
  entrypoint: string[];
  cmd: string[];
  user: string;
}

/** The first of podman and docker that is installed. */
export async function findEngine(wanted: string | undefined): Promise<string> {
  const names = wanted === undefined ? ENGINES : [wanted];
  for (const name of names) {
    if (await ask(name, ['--version']).catch(() => '')) return name;
  }
  throw new Error(`--container needs ${names.join(' or ')}, and found no such program`);
}

/** Gives a command's stdout. A failure has the engine's words as its message. */
export async function ask(engine: string, args: string[], cwd?: string): Promise<string> {
  try {
    return (await promisify(execFile)(engine, args, { cwd })).stdout;
  } catch (cause) {
    const said = cause instanceof Error && 'stderr' in cause ? String(cause.stderr).trim() : '';
    // Warnings come before it, and docker's advice on --help after.
    const line = said.split('\n').findLast((each) => /^(docker: )?Error/.test(each));
    throw new Error(`${engine} ${args[0]}: ${line ?? (said || messageOf(cause))}`, { cause });
  }
}

/** An image that is here is never pulled again, so that one just built is used. */
export async function findImage(
  engine: string,
  name: string,
  mayPull: boolean,
  signal: AbortSignal,
): Promise<Image> {
  if (!/^[a-z\d][\w.:/@-]*$/i.test(name)) throw new Error(`${quote(name)} is not an image's name`);
  try {
    return await inspect(engine, name);
  } catch (error) {
    // An engine that doesn't work is no reason to pull.
    if (!mayPull || !/image not known|no such image/i.test(messageOf(error))) throw error;
  }
  const code = await runToEnd(engine, ['pull', withRegistry(name)], { signal });
  if (code !== 0) throw new Error(`${engine} failed to pull ${name}`);
  return inspect(engine, withRegistry(name));
}

/** To Kubernetes a name without a registry is Docker Hub's, while podman would ask. */
export function withRegistry(name: string): string {
  return /^(localhost|[^/]*[.:][^/]*)\//.test(name) ? name : `docker.io/${name}`;
}

async function inspect(engine: string, name: string): Promise<Image> {
  const text = await ask(engine, ['image', 'inspect', name]);
  const [image] = itemsOf(parseJson(`what ${engine} says of ${name}`, text));
  if (image === undefined) throw new Error(`${engine} has no such image: ${name}`);
  const config = field(image, 'Config');
  return {
    id: textAt(image, 'Id'),
    entrypoint: itemsOf(field(config, 'Entrypoint')).map(textOf),
    cmd: itemsOf(field(config, 'Cmd')).map(textOf),
    user: textAt(config, 'User'),
  };
}
