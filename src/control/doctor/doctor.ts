import { jsonAt } from '../../base/json-path.ts';
import type { Client } from '../../net/client.ts';
import type { Cluster } from '../cluster.ts';
import type { Check, Verdict } from './check.ts';
import { ok, unknown, unlessForbidden } from './check.ts';
import type { Config } from './controller.ts';
import { checkController, findControllers, readConfig, releaseOf } from './controller.ts';
import { Grants } from './grants.ts';
import type { Image } from './image.ts';
import { checkImageSetting, checkNodes, checkPodSecurity, presentImage } from './image.ts';
import type { ImageFacts } from './registry.ts';
import { readImage } from './registry.ts';
import { checkRepository } from './repository.ts';
import { checkResourceRights } from './resource-rights.ts';
import type { Use } from './rights.ts';
import { checkRights, findUses } from './rights.ts';
import type { Spec } from './specs.ts';
import { readSpecs } from './specs.ts';
import { checkMasking, checkRetries, checkSwitchBack } from './workflows.ts';

export interface DoctorRequest {
  /** The image to switch to. */
  image?: string;
  /** In place of those that the namespace's workflows use. */
  serviceAccount?: string;
  controllerNamespace?: string;
}

const SEE_CONTROLLER = 'see the check "controller"';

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
  await check('config', async () => {
    if ('status' in read) return read;
    const layout = `${read.name} has ${read.isOneKey ? 'its settings under data.config' : 'a key a setting'}`;
    if (controller) return ok(layout);
    return unknown(
      `${layout}, and the next checks assume that the controller reads it`,
      SEE_CONTROLLER,
    );
  });

  const withConfig = (judge: (config: Config) => Promise<Verdict | Verdict[]>) => async () =>
    config
      ? judge(config)
      : unknown("it depends on the controller's ConfigMap", 'see the check "config"');
  let facts: Promise<ImageFacts> | undefined;
  const imageOf = (known: Config): Image => {
    const name = (): string => request.image ?? presentImage(controller, known);
    return { name, facts: () => (facts ??= readImage(registries, name())) };
  };
  await check(
    'image',
    withConfig(async (known) =>
      Promise.try(checkImageSetting, controller, known, request.image).catch((error: unknown) =>
        unknown(error, SEE_CONTROLLER),
      ),
    ),
  );
  const defaults = jsonAt(config?.settings ?? { value: {}, at: '' }, 'workflowDefaults', 'spec');
  const specs = readSpecs(cluster, defaults);
  const grants = new Grants(cluster);
  await check('rights', async () => {
    const account = request.serviceAccount;
    // Without the workflows, the account of a new one can still be checked.
    const unseen: Verdict[] = [];
    const all = await specs.catch((error: unknown) => (unseen.push(unknown(error)), []));
    const uses: Use[] = account ? [{ account, role: 'argoexec' }] : findUses(all, defaults);
    const verdicts = await checkRights(cluster, grants, uses, releaseOf(controller) < 306);
    return account ? verdicts : [...verdicts, ...unseen];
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
  const withSpecs = (
    judge: (specs: Spec[], config: Config) => Promise<Verdict[]> | Verdict,
  ): (() => Promise<Verdict | Verdict[]>) => withConfig(async (known) => judge(await specs, known));
  await check(
    'resources',
    withSpecs((all, known) =>
      checkResourceRights(cluster, grants, all, known, request.serviceAccount),
    ),
  );
  await check(
    'masking',
    withConfig((known) => checkMasking(cluster, known)),
  );
  await check('retries', withSpecs(checkRetries));
  await check('switch-back', async () => checkSwitchBack(await specs));
  return checks;
}
