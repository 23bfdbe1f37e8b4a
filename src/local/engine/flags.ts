// A container's fields as flags that podman and docker share.
import { quote } from '../../base/errors.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import {
  field,
  flagOf,
  isPresent,
  itemsOf,
  keysOf,
  scalarTextOf,
  textOf,
} from '../../base/json.ts';
import { merge } from '../../base/merge.ts';
import type { LocalContainer } from '../pod-spec.ts';
import { quantityOf } from '../quantity.ts';
import type { Image } from './engine.ts';

/** Kubernetes' rule: `command` drops both of the image's lists, and `args` only the second. */
export function commandOf(
  { name, command, args, takesScript }: LocalContainer,
  image: Image,
  script: string,
): string[] {
  const own = [...args, ...(takesScript ? [script] : [])];
  const argv =
    command.length > 0
      ? [...command, ...own]
      : [...image.entrypoint, ...(own.length > 0 ? own : image.cmd)];
  if (argv.length > 0) return argv;
  throw new Error(`container ${quote(name)} has no command, nor has its image`);
}

export function containerFlags(
  { json, name }: LocalContainer,
  podSecurity: Json,
  image: Image,
): string[] {
  const own = field(json, 'securityContext');
  const security = { at: own.at, value: merge(podSecurity.value, own.value) };
  const text = (key: string): string => scalarTextOf(field(security, key));
  const [imageUser = ''] = image.user.split(':');
  const user = text('runAsUser') || imageUser || '0';
  if (flagOf(field(security, 'runAsNonRoot')) && !/^[1-9]\d*$/.test(user)) {
    throw new Error(
      `container ${quote(name)} has runAsNonRoot, and would run as ${quote(user)}: set runAsUser`,
    );
  }
  const groups = [
    text('fsGroup'),
    ...itemsOf(field(security, 'supplementalGroups')).map(scalarTextOf),
  ];
  const capabilities = (key: string): string[] =>
    itemsOf(jsonAt(security, 'capabilities', key)).map((each) => `--cap-${key}=${textOf(each)}`);
  const limit = (key: string): number => quantityOf(jsonAt(json, 'resources', 'limits', key)) ?? 0;
  const memory = Math.ceil(limit('memory'));
  return [
    (text('runAsUser') || text('runAsGroup')) &&
      `--user=${[user, text('runAsGroup')].filter(Boolean).join(':')}`,
    ...groups.map((group) => group && `--group-add=${group}`),
    ...capabilities('drop'),
    ...capabilities('add'),
    flagOf(field(security, 'readOnlyRootFilesystem')) && '--read-only',
    text('allowPrivilegeEscalation') === 'false' && '--security-opt=no-new-privileges',
    ...(memory > 0 ? [`--memory=${memory}`, `--memory-swap=${memory}`] : []),
    limit('cpu') > 0 && `--cpus=${limit('cpu')}`,
    textAt(json, 'workingDir') && `--workdir=${textAt(json, 'workingDir')}`,
  ].flatMap((flag) => flag || []);
}

/** A sentence for each field that changes what the container can do, and that no flag carries. */
export function leftOut({ json, name }: LocalContainer): string[] {
  const limits = keysOf(jsonAt(json, 'resources', 'limits')).filter(
    (key) => key !== 'cpu' && key !== 'memory',
  );
  return [
    ...limits.map((key) => `its limit on ${key}`),
    ...(flagOf(jsonAt(json, 'securityContext', 'privileged')) ? ['being privileged'] : []),
    ...(isPresent(field(json, 'lifecycle')) ? ['its lifecycle hooks'] : []),
  ].map((what) => `Container ${quote(name)} runs without ${what}.`);
}
