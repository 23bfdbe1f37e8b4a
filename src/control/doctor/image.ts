// Whether the executor's image reaches the pods, and can start in them.
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, scalarTextOf, textOf } from '../../base/json.ts';
import { merge } from '../../base/merge.ts';
import type { Cluster } from '../cluster.ts';
import type { Verdict } from './check.ts';
import { fail, ok, unknown, warn } from './check.ts';
import type { Config, Controller } from './controller.ts';
import { parseSettings, placeOf } from './controller.ts';
import type { ImageFacts, Platform } from './registry.ts';

/** The image that is judged: the one to switch to, or else the present one. */
export interface Image {
  /** Both throw if the image can't be told. */
  name: () => string;
  facts: () => Promise<ImageFacts>;
}

const FLAG = 'executor-image';

/** Throws if it can't be told. */
export function presentImage(controller: Controller | undefined, { settings }: Config): string {
  if (!controller)
    throw new Error(
      `the present image can't be told without the controller, whose --${FLAG} would win`,
    );
  const named = controller.flag(FLAG) || textAt(settings, 'executor', 'image');
  if (!named && !controller.version)
    throw new Error(
      "steps get Argo's default image for the controller's version, which is unknown",
    );
  return named || `quay.io/argoproj/argoexec:${controller.version}`;
}

export function checkImageSetting(
  controller: Controller | undefined,
  config: Config,
  wanted: string | undefined,
): Verdict {
  const [flag, setting] = [controller?.flag(FLAG), textAt(config.settings, 'executor', 'image')];
  const present = presentImage(controller, config);
  const source = flag ? `the controller's --${FLAG}` : setting ? config.name : "Argo's default";
  const place = flag
    ? `--${FLAG}, with Helm through the value executor.image`
    : placeOf(config, 'executor.image');
  if (flag && setting && setting !== flag && flag !== wanted) {
    return fail(
      `executor.image is ${setting}, but steps get ${flag} from ${source}`,
      `set ${place}`,
    );
  }
  return ok(
    `steps get ${present} from ${source}${present === wanted ? '' : `; to switch, set ${place}`}`,
  );
}

export async function checkPodSecurity(
  namespace: Json,
  config: Config,
  image: Image,
): Promise<Verdict> {
  const level = textAt(namespace, 'metadata', 'labels', 'pod-security.kubernetes.io/enforce');
  const subject =
    level === '' ? 'the namespace enforces no level' : `the namespace enforces ${level}`;
  const place = placeOf(config, 'executor.securityContext');
  const context = executorContext(config.settings);
  const text = (...names: string[]): string => scalarTextOf(jsonAt(context, ...names));
  const unmet = (wanted: Record<string, boolean>): string =>
    Object.keys(wanted)
      .filter((key) => level === 'restricted' && !wanted[key])
      .join(', ');
  const ofContainer = unmet({
    'allowPrivilegeEscalation: false': text('allowPrivilegeEscalation') === 'false',
    'capabilities: {drop: [ALL]}': itemsOf(jsonAt(context, 'capabilities', 'drop'))
      .map(textOf)
      .includes('ALL'),
  });
  const ofPod = unmet({
    'runAsNonRoot: true': text('runAsNonRoot') === 'true',
    'seccompProfile: {type: RuntimeDefault}': ['RuntimeDefault', 'Localhost'].includes(
      text('seccompProfile', 'type'),
    ),
  });
  if (ofContainer) {
    return fail(
      `${subject}, and refuses the executor's containers`,
      `add {${[ofContainer, ofPod].filter(Boolean).join(', ')}} to ${place}`,
    );
  }
  if (level === 'restricted' || text('runAsNonRoot') === 'true') {
    const fix = `use the non-root image, or add {runAsUser: 8737} to ${place}`;
    try {
      const [user = ''] = (text('runAsUser') || (await image.facts()).user).split(':');
      // The kubelet can't tell that a name is not root's.
      if (!/^[1-9]\d*$/.test(user))
        return fail(
          `the executor must not be root, and ${image.name()} would run as user ${user || 0}`,
          fix,
        );
    } catch (error) {
      return unknown(error, fix);
    }
  }
  if (ofPod)
    return warn(
      `${subject}, so each workflow must bring a securityContext`,
      `add {${ofPod}} to ${place}`,
    );
  return ok(level === 'restricted' ? `${subject}, and the executor's containers meet it` : subject);
}

/** Linux on amd64 is taken for granted, so that most clusters need no look at the registry. */
export async function checkNodes(cluster: Cluster, image: Image): Promise<Verdict> {
  const nodes = await cluster.in('').list('nodes', {}, (node): Platform => {
    const label = (name: string): string => textAt(node, 'metadata', 'labels', name);
    return {
      os: label('kubernetes.io/os'),
      architecture: label('kubernetes.io/arch'),
      build: label('node.kubernetes.io/windows-build'),
    };
  });
  const nameOf = ({ os, architecture, build }: Platform): string =>
    `${os}/${architecture} ${build}`.trim();
  const namesOf = (platforms: Platform[]): string =>
    [...new Set(platforms.map(nameOf))].sort().join(', ');
  if (nodes.length === 0) return unknown('the cluster has no node now', 'repeat this once it has');
  if (namesOf(nodes) === 'linux/amd64') return ok('every node is linux/amd64');
  const fix = `name a manifest list that has ${namesOf(nodes)}`;
  try {
    const { platforms } = await image.facts();
    const suits = (node: Platform, each: Platform): boolean =>
      each.os === node.os &&
      each.architecture === node.architecture &&
      (!each.build || !node.build || each.build === node.build);
    const lacking = nodes.filter((node) => !platforms.some((each) => suits(node, each)));
    if (lacking.length === 0) return ok(`${image.name()} has ${namesOf(nodes)}`);
    return fail(
      `${image.name()} has no image for ${namesOf(lacking)}, so no step can start on ${lacking.length} of ${nodes.length} nodes`,
      fix,
    );
  } catch (error) {
    return unknown(error, fix);
  }
}

/** That of `wait` in a workflow that sets none itself. */
function executorContext(settings: Json): Json {
  const defaults = jsonAt(settings, 'workflowDefaults', 'spec');
  const patch = {
    at: `${defaults.at}.podSpecPatch`,
    value: parseSettings(textAt(defaults, 'podSpecPatch')),
  };
  const patched = itemsOf(field(patch, 'containers')).filter(
    (each) => textAt(each, 'name') === 'wait',
  );
  const holders = [defaults, patch, field(settings, 'executor'), ...patched];
  return {
    at: 'securityContext',
    value: holders.map((each) => field(each, 'securityContext').value).reduce(merge),
  };
}
