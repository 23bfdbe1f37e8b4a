// Reads the files that a container has from Secrets.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { readTextOrEmpty, readUserFile, realPathIfAny } from '../../base/files.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import { containerSpec } from '../../pod/container.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Template } from '../../pod/template.ts';

/** Kubernetes' limit on one Secret. */
const FILE_LIMIT_BYTES = 1024 * 1024;
const TOTAL_LIMIT_BYTES = 2 * FILE_LIMIT_BYTES;
const DEEPEST_FOLDER = 8;
const SHARED = '/var/run/argo';

/** A line of /proc/self/mountinfo. */
interface Mounted {
  path: string;
  /** The place in its file system that is mounted. */
  origin: string;
  isInMemory: boolean;
}

class Found {
  readonly files: Buffer[] = [];
  size = 0;
}

export function secretFiles(template: Template, container: string, paths: Paths): Buffer[] {
  const spec = containerSpec(template, container);
  const shared = itemsOf(field(field(template.json, 'containerSet'), 'volumeMounts'));
  const mirrored = field(spec, 'mirrorVolumeMounts').value === true;
  const mounts = itemsOf(field(spec, 'volumeMounts'))
    .concat(shared)
    .concat(itemsOf(field(containerSpec(template, 'main'), 'volumeMounts')).filter(() => mirrored));
  const mounted = readMounts();
  const found = new Found();
  const declared: string[] = [];
  for (const mount of mounts) {
    const path = textOf(field(mount, 'mountPath'));
    declared.push(withSlash(realPathIfAny(path)));
    if (holdsSecrets(mount, template, mounted)) collectFiles(path, 0, found);
  }
  // What the controller, a `podSpecPatch` or a webhook has added.
  const root = withSlash(paths.shared.slice(0, -SHARED.length));
  for (const { path, origin, isInMemory } of mounted) {
    const isAdded = path.startsWith(root) && !declared.includes(withSlash(path));
    if (!isAdded || !isInMemory || !isKubelets(path, origin)) continue;
    // The service account's other files are the namespace's name and a public certificate.
    collectFiles(path.endsWith('/serviceaccount') ? `${path}/token` : path, 0, found);
  }
  return found.files;
}

function holdsSecrets(mount: Json, template: Template, all: Mounted[]): boolean {
  const volume = itemsOf(field(template.json, 'volumes')).find(
    (each) => textOf(field(each, 'name')) === textOf(field(mount, 'name')),
  );
  if (volume !== undefined) {
    const sources = itemsOf(field(field(volume, 'projected'), 'sources')).concat([volume]);
    if (sources.some((source) => isPresent(field(source, 'secret')))) return true;
    return textOf(field(field(volume, 'csi'), 'driver')).startsWith('secrets-store.');
  }
  // The template doesn't describe a volume of the workflow.
  const path = textOf(field(mount, 'mountPath'));
  const mounted = all.find((each) => withSlash(each.path) === withSlash(realPathIfAny(path)));
  if (mounted === undefined) return isKubelets(path, '');
  if (mounted.origin.includes('kubernetes.io~configmap')) return false;
  // gVisor hides where a single mounted file comes from.
  const isUnknown =
    mounted.origin === '/' && readUserFile(path, FILE_LIMIT_BYTES).kind === 'content';
  return isKubelets(path, mounted.origin) || isUnknown;
}

/** It keeps a Secret in memory, in a folder whose name starts with two dots, and a ConfigMap the same way but on disk. */
function isKubelets(path: string, origin: string): boolean {
  return origin.includes('/..') || existsSync(`${path}/..data`);
}

function readMounts(): Mounted[] {
  const lines = readTextOrEmpty('/proc/self/mountinfo').split('\n');
  return lines
    .filter((line) => line.includes(' - '))
    .map((line): Mounted => {
      const words = line.split(' ').map((word) => word.split('\\040').join(' '));
      return {
        path: words[4] ?? '',
        origin: words[3] ?? '',
        isInMemory: line.includes(' - tmpfs '),
      };
    });
}

function withSlash(path: string): string {
  return path.endsWith('/') ? path : `${path}/`;
}

/** What the command can't read, it can't print. */
function collectFiles(path: string, depth: number, into: Found): void {
  const content = readUserFile(path, FILE_LIMIT_BYTES);
  if (content.kind === 'content') {
    into.files.push(content.bytes);
    into.size += content.bytes.length;
  }
  if (into.size > TOTAL_LIMIT_BYTES || content.kind === 'refused') {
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
