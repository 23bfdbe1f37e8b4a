// The parts that the checks' workflows are made of.
import { textAt } from '../../base/json-path.ts';
import { ANNOTATION_PREFIX } from '../../pod/annotations.ts';
import type { Setting } from './setting.ts';

export type Template = { name: string } & Record<string, unknown>;

export const VOLUME = { name: 'work', emptyDir: {} };
export const ON_VOLUME = [{ name: VOLUME.name, mountPath: '/work' }];

export function container({ stepImage, securityContext }: Setting, script: string): object {
  // An image for Windows may have no /tmp.
  const command = ['sh', '-ec', `mkdir -p /tmp; ${script}`];
  return { image: stepImage, command, securityContext, volumeMounts: ON_VOLUME };
}

/** A template that runs a shell script on the setting's executor. */
export function shell(setting: Setting, name: string, script: string, more: object = {}): Template {
  return { name, container: container(setting, script), ...placed(setting), ...more };
}

/** Puts a pod on the setting's executor. `main` is what changes of a resource's or a data step's own container. */
export function placed({ executor, image, isInitless }: Setting, main?: object): object {
  if (executor === 'current') return {};
  const aux = isInitless ? 'supervisor' : 'wait';
  const patch = {
    // Only some such pods have that container, and a patch can't tell which.
    containers: main
      ? [
          { name: 'main', image, ...main },
          { name: aux, $patch: 'delete' },
        ]
      : [{ name: aux, image }],
    ...(isInitless
      ? { volumes: [{ name: 'argoexec-bin', image: { reference: image } }] }
      : { initContainers: [{ name: 'init', image }] }),
  };
  return { podSpecPatch: JSON.stringify(patch) };
}

export function asks(options: Record<string, string>): object {
  const entries = Object.entries(options).map(([name, value]) => [ANNOTATION_PREFIX + name, value]);
  return { metadata: { annotations: Object.fromEntries(entries) } };
}

/** Runs the templates one after another. Each gets its `arguments`, if it has any. */
export function inTurn(...templates: (Template & { arguments?: object })[]): Template[] {
  const steps = templates.map(({ name, arguments: given }) => [
    { name, template: name, arguments: given },
  ]);
  return [{ name: 'all', steps }, ...templates.map((each) => ({ ...each, arguments: undefined }))];
}

/** A template's inputs and its arguments, from the outputs of the step `first`. */
export function takes(
  parameters: Record<string, string>,
  artifacts: Record<string, string> = {},
): object {
  const output = (path: string): string => `{{steps.first.outputs.${path}}}`;
  return {
    inputs: {
      parameters: Object.keys(parameters).map((name) => ({ name })),
      artifacts: Object.entries(artifacts).map(([name, path]) => ({ name, path })),
    },
    arguments: {
      parameters: Object.entries(parameters).map(([name, path]) => ({ name, value: output(path) })),
      artifacts: Object.keys(artifacts).map((name) => ({
        name,
        from: output(`artifacts.${name}`),
      })),
    },
  };
}

/** A location in the repository. */
export function atKey({ repository }: Setting, key: string, bucket = ''): object {
  const type = repository?.type ?? 's3';
  // The schema of Azure's locations requires all three.
  return {
    [type]: type === 'azure' ? { endpoint: '', container: bucket, blob: key } : { bucket, key },
  };
}

/** A data template that lists a key of the repository. Unlike an artifact, it must name the bucket. */
export function listing(setting: Setting, key: string, expression: string): object {
  const settings = setting.repository?.settings ?? { value: {}, at: '' };
  const bucket = textAt(settings, 'bucket') || textAt(settings, 'container');
  const artifactPaths = { name: 'keys', ...atKey(setting, key, bucket) };
  return { source: { artifactPaths }, transformation: [{ expression }] };
}
