import type { Environment } from '../../base/environment.ts';
import { itemsOf, parseJson, textOf } from '../../base/json.ts';
import { checkContainerName } from '../../pod/template.ts';
import { writeToken } from '../../templates/agent/tokens.ts';
import type { Context } from '../context.ts';

export function agentInit({ env, paths }: Context): void {
  process.umask(0);
  for (const name of readPluginNames(env)) writeToken(paths, name);
}

export function readPluginNames(env: Environment): string[] {
  return readList(env, 'ARGO_PLUGIN_NAMES').map((name) =>
    checkContainerName('ARGO_PLUGIN_NAMES', name),
  );
}

/** The controller writes an empty list as `null`. */
export function readList(env: Environment, name: string): string[] {
  return itemsOf(parseJson(name, env(name) || 'null')).map(textOf);
}
