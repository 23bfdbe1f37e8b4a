// Finds what a container has from Secrets. It has no access to the API, so it goes by the template.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { readTextOrEmpty, readUserFile } from '../base/files.ts';
import type { Json } from '../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../base/json.ts';
import { containerSpec } from '../pod/container.ts';
import type { Template } from '../pod/template.ts';

/** Kubernetes' limit on one Secret. */
const FILE_LIMIT_BYTES = 1024 * 1024;
const TOTAL_LIMIT_BYTES = 2 * FILE_LIMIT_BYTES;
const DEEPEST_FOLDER = 8;

// The variables of Argo, Kubernetes and images, which an `envFrom` didn't bring.
const PLAIN_NAMES = ['HOME', 'HOSTNAME', 'LANG', 'LANGUAGE', 'PWD', 'SHELL', 'TERM', 'TZ'];
const PLAIN_STARTS = ['ARGO_', 'ARGOEXEC_', 'KUBERNETES_', 'LC_', 'TRACEPARENT'];
const PLAIN_ENDS = ['PATH', '_HOME', '_VERSION', '_SERVICE_HOST', '_PORT'];
/** Argo's documentation has users keep this one in a Secret. */
const ARGO_TOKEN = 'ARGO_TOKEN';

export function findSecrets(
  template: Template,
  container: string,
  variables: Map<string, string>,
): Buffer[] {
  const spec = containerSpec(template, container);
  const secrets = secretNames(spec, [...variables.keys()]).map((name) =>
    Buffer.from(variables.get(name) ?? ''),
  );
  const shared = itemsOf(field(field(template.json, 'containerSet'), 'volumeMounts'));
  const mirrored = field(spec, 'mirrorVolumeMounts').value === true;
  const mounts = itemsOf(field(spec, 'volumeMounts'))
    .concat(shared)
    .concat(itemsOf(field(containerSpec(template, 'main'), 'volumeMounts')).filter(() => mirrored));
  for (const mount of mounts) {
    if (holdsSecrets(mount, template)) collectFiles(textOf(field(mount, 'mountPath')), 0, secrets);
  }
  return secrets;
}

function secretNames(spec: Json, all: string[]): string[] {
  const declared = itemsOf(field(spec, 'env'));
  const prefixes = itemsOf(field(spec, 'envFrom'))
    .filter((source) => isPresent(field(source, 'secretRef')))
    .map((source) => textOf(field(source, 'prefix')));
  return all.filter((name) => {
    const entries = declared.filter((entry) => textOf(field(entry, 'name')) === name);
    if (entries.length > 0) {
      return entries.some((entry) => isPresent(field(field(entry, 'valueFrom'), 'secretKeyRef')));
    }
    // Nothing names the keys of a whole Secret, so any variable that could be one counts.
    return prefixes.some((prefix) => (prefix === '' ? !isPlain(name) : name.startsWith(prefix)));
  });
}

function isPlain(name: string): boolean {
  if (name === ARGO_TOKEN) return false;
  return (
    PLAIN_NAMES.includes(name) ||
    PLAIN_STARTS.some((start) => name.startsWith(start)) ||
    PLAIN_ENDS.some((end) => name.endsWith(end)) ||
    name.includes('_PORT_')
  );
}

function holdsSecrets(mount: Json, template: Template): boolean {
  const volume = itemsOf(field(template.json, 'volumes')).find(
    (each) => textOf(field(each, 'name')) === textOf(field(mount, 'name')),
  );
  if (volume !== undefined) {
    const sources = itemsOf(field(field(volume, 'projected'), 'sources')).concat([volume]);
    if (sources.some((source) => isPresent(field(source, 'secret')))) return true;
    return textOf(field(field(volume, 'csi'), 'driver')).startsWith('secrets-store.');
  }
  // The template doesn't describe a volume of the workflow. The kubelet keeps a Secret in memory,
  // in a folder whose name starts with two dots, and a ConfigMap the same way but on disk.
  const path = textOf(field(mount, 'mountPath'));
  const mounted = readTextOrEmpty('/proc/self/mountinfo')
    .split('\n')
    .find((line) => `${line.split(' ')[4] ?? ''}/`.split('\\040').join(' ') === withSlash(path));
  if (mounted === undefined) return existsSync(`${path}/..data`);
  if (mounted.includes('kubernetes.io~configmap')) return false;
  const origin = mounted.split(' ')[3] ?? '';
  // gVisor hides where a single mounted file comes from.
  const isUnknown = origin === '/' && readUserFile(path, FILE_LIMIT_BYTES).kind === 'content';
  return existsSync(`${path}/..data`) || origin.includes('/..') || isUnknown;
}

function withSlash(path: string): string {
  return path.endsWith('/') ? path : `${path}/`;
}

/** What the command can't read, it can't print. */
function collectFiles(path: string, depth: number, into: Buffer[]): void {
  const content = readUserFile(path, FILE_LIMIT_BYTES);
  if (content.kind === 'content') into.push(content.bytes);
  let size = 0;
  for (const secret of into) size += secret.length;
  if (size > TOTAL_LIMIT_BYTES || content.kind === 'refused') {
    throw new Error(`mask-secrets: with ${path}, the secrets are more than 2 MiB, or 1 MiB a file`);
  }
  if (depth === DEEPEST_FOLDER) return;
  for (const name of namesIn(path)) {
    if (!name.startsWith('..')) collectFiles(`${path}/${name}`, depth + 1, into);
  }
}

function namesIn(path: string): string[] {
  try {
    return statSync(path).isDirectory() ? readdirSync(path) : [];
  } catch {
    return [];
  }
}
