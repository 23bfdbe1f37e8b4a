import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isPresent, itemsOf, scalarTextOf, textOf } from '../base/json.ts';
import type { Template } from '../pod/template.ts';
import { MAIN } from '../pod/template.ts';

/** What the kubelet would run for a container, less its image. */
export interface LocalContainer {
  name: string;
  image: string;
  argv: string[];
  env: Map<string, string>;
  workingDirectory: string | undefined;
}

/** The main containers, then the sidecars. `scriptPath` is where `init` puts a script's source. */
export function containersOf({ json, script }: Template, scriptPath: string): LocalContainer[] {
  if (itemsOf(field(json, 'initContainers')).length > 0) {
    throw new Error("initContainers can't run without a cluster");
  }
  const set = field(json, 'containerSet');
  const single = field(json, script === undefined ? 'container' : 'script');
  const mains = isPresent(set)
    ? itemsOf(field(set, 'containers')).map((member) => readContainer(member))
    : [readContainer(single, MAIN, script ? [scriptPath] : [])];
  return [...mains, ...itemsOf(field(json, 'sidecars')).map((sidecar) => readContainer(sidecar))];
}

function readContainer(
  json: Json,
  name = textOf(field(json, 'name')),
  last: string[] = [],
): LocalContainer {
  const words = (key: string): string[] => itemsOf(field(json, key)).map(scalarTextOf);
  if (words('command').length === 0) {
    throw new Error(
      `container ${quote(name)} has no command, and the image that would supply one is not used`,
    );
  }
  const env = readVariables(json, name);
  return {
    name,
    env,
    image: textOf(field(json, 'image')),
    argv: [...[...words('command'), ...words('args')].map((word) => expand(word, env)), ...last],
    workingDirectory: textOf(field(json, 'workingDir')) || undefined,
  };
}

function readVariables(container: Json, name: string): Map<string, string> {
  if (itemsOf(field(container, 'envFrom')).length > 0) {
    throw new Error(`container ${quote(name)} has envFrom, which needs a cluster`);
  }
  const env = new Map<string, string>();
  for (const variable of itemsOf(field(container, 'env'))) {
    const key = textOf(field(variable, 'name'));
    if (isPresent(field(variable, 'valueFrom'))) {
      throw new Error(
        `variable ${quote(key)} of container ${quote(name)} has valueFrom, which needs a cluster`,
      );
    }
    env.set(key, expand(scalarTextOf(field(variable, 'value')), env));
  }
  return env;
}

/** Kubernetes' rule: `$(NAME)` is a variable of the container, if it has one, and `$$` is `$`. */
function expand(text: string, env: Map<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
    name === undefined ? '$' : (env.get(name) ?? match),
  );
}
