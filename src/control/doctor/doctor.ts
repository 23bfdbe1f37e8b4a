import { jsonAt } from '../../base/json-path.ts';
import type { Client } from '../../net/client.ts';
import type { Cluster } from '../cluster.ts';
import type { Check, Verdict } from './check.ts';
import { ok, unknown, unlessForbidden } from './check.ts';
import type { Config } from './controller.ts';
import { checkController, findControllers, readConfig, releaseOf } from './controller.ts';
import type { Image } from './image.ts';
import { checkImageSetting, checkNodes, checkPodSecurity, presentImage } from './image.ts';
import type { ImageFacts } from './registry.ts';
import { readImage } from './registry.ts';
import { checkRepository } from './repository.ts';
import type { Use } from './rights.ts';
import { checkRights, findUses } from './rights.ts';

export interface DoctorRequest {
  /** The image to switch to. */
  image?: string;
  /** In place of those that the namespace's workflows use. */
  serviceAccount?: string;
  controllerNamespace?: string;
}

/** Says what would go wrong for the steps of a namespace. It sends nothing but GET requests. */
export async function examine(
  cluster: Cluster,
  registries: Client,
  request: DoctorRequest,
): Promise<Check[]> {
  const namespace = cluster.request('GET', cluster.in('').path('namespaces', cluster.namespace));
  // An API server that can't be reached, or a mistyped name, ends the command.
  await namespace.catch(unlessForbidden);
  const checks: Check[] = [];
  const check = async (name: string, judge: () => Promise<Verdict | Verdict[]>): Promise<void> => {
    for (const verdict of [await judge().catch(unknown)].flat())
      checks.push({ check: name, ...verdict });
  };

  const found = findControllers(cluster, request.controllerNamespace);
  await check('controller', async () => checkController(await found, cluster.namespace));
  const [controller] = await found.catch(() => []);
  const home = cluster.in(
    controller?.namespace ?? request.controllerNamespace ?? cluster.namespace,
  );
  const read = await readConfig(home, controller).catch(unknown);
  const config = 'status' in read ? undefined : read;
  await check('config', async () =>
    'status' in read
      ? read
      : ok(
          `${read.name} has ${read.isOneKey ? 'its settings under data.config' : 'a key a setting'}`,
        ),
  );

  const withConfig = (judge: (config: Config) => Promise<Verdict | Verdict[]>) => async () =>
    config
      ? judge(config)
      : unknown("it depends on the controller's ConfigMap", 'see the check "config"');
  let facts: Promise<ImageFacts> | undefined;
  const imageOf = (known: Config): Image => {
    const name = request.image ?? presentImage(controller, known);
    return { name, facts: () => (facts ??= readImage(registries, name)) };
  };
  await check(
    'image',
    withConfig(async (known) => checkImageSetting(controller, known, request.image)),
  );
  await check('rights', async () => {
    const defaults = jsonAt(config?.settings ?? { value: {}, at: '' }, 'workflowDefaults', 'spec');
    const account = request.serviceAccount;
    const uses: Use[] = account
      ? [{ account, role: 'argoexec' }]
      : await findUses(cluster, defaults);
    return checkRights(cluster, uses, releaseOf(controller) < 306);
  });
  await check(
    'artifacts',
    withConfig((known) => checkRepository(cluster, home, known)),
  );
  await check(
    'pod-security',
    withConfig(async (known) => checkPodSecurity(await namespace, known, imageOf(known))),
  );
  await check(
    'nodes',
    withConfig((known) => checkNodes(cluster, imageOf(known))),
  );
  return checks;
}
