import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent } from '../../base/json.ts';
import { Discovery, groupOf } from '../../kube/discovery.ts';
import type { Cluster } from '../cluster.ts';
import type { Verdict } from './check.ts';
import { fail, ok, unknown } from './check.ts';
import type { Config } from './controller.ts';
import { settingFor } from './controller.ts';
import type { Grants } from './grants.ts';
import type { Spec } from './specs.ts';
import { accountOf, templatesOf } from './specs.ts';

type Need = [group: string, need: string];

/** By the Roles of resource-role.yaml. `verbs` are on the object's own kind. */
const OPTIONS: { name: string; isOn: string; needs: Need[]; verbs: string[] }[] = [
  {
    name: 'resource-logs',
    isOn: 'true',
    needs: [
      ['', 'list pods'],
      ['', 'get pods/log'],
    ],
    verbs: [],
  },
  {
    name: 'resource-on-stop',
    isOn: 'delete',
    needs: [
      ['', 'get pods'],
      ['argoproj.io', 'get workflows'],
    ],
    verbs: ['delete'],
  },
  { name: 'resource-reattach', isOn: 'true', needs: [], verbs: ['list'] },
];

/** A verdict for each account, option and kind that the namespace's resource templates bring together. */
export async function checkResourceRights(
  cluster: Cluster,
  grants: Grants,
  specs: Spec[],
  config: Config,
  chosenAccount: string | undefined,
): Promise<Verdict[]> {
  const discovery = new Discovery(cluster.api);
  const verdicts = new Map<string, Verdict>();
  for (const { name, spec } of specs) {
    for (const template of templatesOf(spec).filter((each) => isPresent(field(each, 'resource')))) {
      const account = chosenAccount ?? accountOf(spec, template);
      const [apiVersion, kind] = [topField(template, 'apiVersion'), topField(template, 'kind')];
      const creates = ['create', 'apply'].includes(textAt(template, 'resource', 'action'));
      for (const option of OPTIONS) {
        const subject = `${option.name}${kind && ` on a ${kind}`}`;
        const key = `${account} ${subject} ${apiVersion}`;
        const isOn = settingFor(config, option.name, template).toLowerCase() === option.isOn;
        if (!isOn || verdicts.has(key) || (option.verbs.length > 0 && !creates)) continue;
        const judge = async (): Promise<Verdict> => {
          const needs = [...option.needs];
          for (const verb of option.verbs) {
            if (!apiVersion || !kind) {
              return unknown(
                `${name} uses ${subject}, and its manifest doesn't show the kind`,
                `see that service account ${account} may ${verb} it`,
              );
            }
            const plural = (await discovery.collection({ apiVersion, kind }, '')).split('/').at(-1);
            needs.push([groupOf({ apiVersion, kind }), `${verb} ${plural}`]);
          }
          const { allows, unread } = await grants.of(account);
          const lacking = needs.filter((each) => !allows(...each)).map(([, need]) => need);
          if (lacking.length === 0)
            return ok(`service account ${account} has the rights for ${subject}`);
          if (unread !== undefined) return unknown(unread);
          return fail(
            `service account ${account} may not ${lacking.join(' or ')}, which ${subject} needs in ${name}`,
            'grant that, as the Roles of resource-role.yaml do',
          );
        };
        verdicts.set(key, await judge().catch(unknown));
      }
    }
  }
  return [...verdicts.values()];
}

/** A manifest with `{{tags}}` is often no YAML yet. In the usual JSON, its own fields come first. */
function topField(template: Json, name: string): string {
  const manifest = textAt(template, 'resource', 'manifest');
  const start = manifest.trimStart().startsWith('{')
    ? '[{,]\\s*'
    : `^${/^ *(?=\w)/m.exec(manifest)?.[0] ?? ''}`;
  return new RegExp(`${start}"?${name}"?: *["']?([\\w./-]*)`, 'm').exec(manifest)?.[1] ?? '';
}
