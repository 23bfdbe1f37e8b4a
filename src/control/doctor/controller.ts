// Argo's controller, as its Deployment and its ConfigMap describe it.
import { basename } from 'node:path';
import { parse } from 'yaml';
import { messageOf, quote } from '../../base/errors.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isObject, itemsOf, keysOf, scalarTextOf, textOf } from '../../base/json.ts';
import { annotationOf } from '../../pod/annotations.ts';
import { variableOf } from '../../pod/settings.ts';
import type { Cluster } from '../cluster.ts';
import type { Verdict } from './check.ts';
import { fail, ok, unknown, unlessForbidden, warn } from './check.ts';

export interface Controller {
  name: string;
  namespace: string;
  /** Empty if neither the image's tag nor a label tells. */
  version: string;
  /** The value of a flag, or of the variable that stands for it. */
  flag: (name: string) => string | undefined;
}

export interface Config {
  /** Such as `argo/workflow-controller-configmap`. */
  name: string;
  settings: Json;
  /** Whether all settings are under `data.config`. */
  isOneKey: boolean;
}

const PROGRAM = 'workflow-controller';
const [OLDEST, NEWEST] = [304, 401];

/** Those that manage the cluster's namespace. Without the right to look everywhere, it looks there and in `argo`. */
export async function findControllers(
  cluster: Cluster,
  home: string | undefined,
): Promise<Controller[]> {
  const listIn = (namespace: string): Promise<Controller[][]> =>
    cluster.in(namespace).list('deployments', {}, controllersOf);
  const found =
    home === undefined
      ? await listIn('').catch(async (error: unknown) => {
          unlessForbidden(error);
          const near = [...new Set([cluster.namespace, 'argo'])].map((each) =>
            listIn(each).catch(unlessForbidden),
          );
          const lists = (await Promise.all(near)).flatMap((list) => list ?? []);
          if (lists.flat().length === 0) throw error;
          return lists;
        })
      : await listIn(home);
  const isNamespaced = ({ flag }: Controller): boolean =>
    ![undefined, 'false'].includes(flag('namespaced'));
  return found
    .flat()
    .filter(
      (each) =>
        !isNamespaced(each) ||
        (each.flag('managed-namespace') || each.namespace) === cluster.namespace,
    )
    .sort((a, b) => Number(isNamespaced(b)) - Number(isNamespaced(a)));
}

/** Such as 305 for v3.5.15. */
export function releaseOf(controller: Controller | undefined): number {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(controller?.version ?? '') ?? [];
  return Number(major) * 100 + Number(minor);
}

export function checkController([controller, ...others]: Controller[], namespace: string): Verdict {
  const choose = 'name its namespace with --controller-namespace';
  if (controller === undefined) {
    return {
      status: 'unknown',
      message: `found no Deployment of a ${PROGRAM} that manages ${namespace}`,
      fix: choose,
    };
  }
  const nameOf = (each: Controller): string => `${each.namespace}/${each.name}`;
  const subject = `${nameOf(controller)} is ${controller.version || 'of an unknown version'}`;
  const release = releaseOf(controller);
  if (release < OLDEST) return fail(subject, 'upgrade Argo to v3.4 or later');
  if (!(release <= NEWEST))
    return warn(
      `${subject}, and the executor is written for v3.4 to v4.1`,
      'try one workflow first',
    );
  if (others.length > 0)
    return warn(
      `${subject}; not checked: ${others.map(nameOf).join(', ')}`,
      `for another, ${choose}`,
    );
  return ok(subject);
}

/** Reads it as the controller does. A verdict says why the controller would exit. */
export async function readConfig(
  home: Cluster,
  controller: Controller | undefined,
): Promise<Config | Verdict> {
  const wanted = controller?.flag('configmap') || `${PROGRAM}-configmap`;
  const name = `${home.namespace}/${wanted}`;
  const configMap = await home.find('configmaps', wanted);
  if (configMap === undefined) {
    return controller
      ? fail(`there is no ConfigMap ${name}`, 'create it: the controller exits without it')
      : unknown(
          `there is no ConfigMap ${name}`,
          'name the namespace of Argo with --controller-namespace',
        );
  }
  const data = field(configMap, 'data');
  const others = keysOf(data).filter((key) => key !== 'config');
  const isOneKey = keysOf(data).includes('config');
  if (isOneKey && others.length > 0) {
    return fail(
      `${name} has ${others.map(quote).join(', ')} beside "config", so the controller exits at its start`,
      'move each into the text of data.config',
    );
  }
  const settingOf = (key: string): string => {
    const text = textAt(data, key);
    return text.includes('\n') ? `${key}:\n${text.replace(/^/gm, '  ')}\n` : `${key}: ${text}\n`;
  };
  const settings = {};
  for (const key of keysOf(data)) {
    try {
      Object.assign(settings, parseSettings(isOneKey ? textAt(data, key) : settingOf(key)));
    } catch (error) {
      return fail(
        `the controller can't read data.${key} of ${name}: ${messageOf(error)}`,
        `make it valid YAML, in a block that starts with "${key}: |"`,
      );
    }
  }
  return { name, isOneKey, settings: { value: settings, at: `${name}: ` } };
}

/** An error quotes none of the text, which may hold a password. */
export function parseSettings(text: string): Record<string, unknown> {
  const value: unknown = parse(text, { prettyErrors: false, logLevel: 'error', merge: true }) ?? {};
  if (!isObject(value)) throw new Error('it is not an object');
  return value;
}

/** Says where a setting such as `executor.image` goes, in this ConfigMap's layout. */
export function placeOf({ name, isOneKey }: Config, setting: string): string {
  const [key, ...rest] = setting.split('.');
  return isOneKey
    ? `${setting} inside data.config of ${name}`
    : `${rest.join('.')} inside data.${key} of ${name}`;
}

/** A setting of ours as it is typed, in a template's annotation or else in `executor.env`. */
export function settingFor({ settings }: Config, name: string, template?: Json): string {
  const variable = itemsOf(jsonAt(settings, 'executor', 'env')).findLast(
    (each) => textAt(each, 'name') === variableOf(name),
  );
  const annotated = template && annotationOf(template, name).text;
  return annotated || (variable ? scalarTextOf(field(variable, 'value')).trim() : '');
}

function controllersOf(deployment: Json): Controller[] {
  const metadata = field(deployment, 'metadata');
  return itemsOf(jsonAt(deployment, 'spec', 'template', 'spec', 'containers')).flatMap(
    (container) => {
      const words = ['command', 'args'].flatMap((key) =>
        itemsOf(field(container, key)).map(textOf),
      );
      const [repository = '', tag = ''] = basename(textAt(container, 'image')).split(/[:@]/);
      if (!repository.endsWith(PROGRAM) && basename(words[0] ?? '') !== PROGRAM) return [];
      const flag = (name: string): string | undefined => {
        const index = words.findLastIndex((word) => word.split('=')[0] === `--${name}`);
        const word = words[index];
        if (word?.includes('=')) return word.slice(word.indexOf('=') + 1);
        if (word !== undefined) return name === 'namespaced' ? 'true' : words[index + 1];
        const wanted = `ARGO_${name.toUpperCase().replaceAll('-', '_')}`;
        const variable = itemsOf(field(container, 'env')).find(
          (each) => textAt(each, 'name') === wanted,
        );
        return variable && textAt(variable, 'value');
      };
      const versions = [tag, textAt(metadata, 'labels', 'app.kubernetes.io/version')];
      const version = versions.find((each) => /^v?\d+\.\d+/.test(each)) ?? '';
      return [
        { name: textAt(metadata, 'name'), namespace: textAt(metadata, 'namespace'), version, flag },
      ];
    },
  );
}
