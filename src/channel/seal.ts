// From v3.6 on, `wait` gets its template only through the shared volume, where the step can rewrite
// it. So `init` leaves an HMAC of it, whose key is made of what those two are given and the step isn't.
import { createHmac } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import type { Environment } from '../base/environment.ts';
import { readUserFile } from '../base/files.ts';
import type { Paths } from '../pod/paths.ts';
import { settingOf, variableOf } from '../pod/settings.ts';

/** Kubernetes' limit on one Secret. */
const SECRET_LIMIT_BYTES = 1024 * 1024;
export const SEAL_LENGTH = 64;

export function sealOf(template: string, paths: Paths, env: Environment): string {
  const own = settingOf(env, 'template-key').text;
  const secrets = own === '' ? [env('ARGO_WORKFLOW_UID')].concat(storeSecrets(paths)) : [own];
  // So that a seal fits no other pod.
  const key = [env('ARGO_POD_UID')].concat(secrets).join('\n');
  return createHmac('sha256', key).update(template).digest('hex');
}

export function brokenSeal(file: string, env: Environment): Error {
  const variable = variableOf('template-key');
  const other =
    env(variable) === ''
      ? `a store's Secret has changed since then, which ${variable} allows for`
      : `${variable} is not the same in both containers`;
  return new Error(
    `${file} is not the template that init saw, so nothing is saved: a container of the step has rewritten it, or ${other}`,
  );
}

/** The controller mounts the same keys in both containers, as SECRET/KEY. */
function storeSecrets(paths: Paths): string[] {
  const values: string[] = [];
  for (const secret of namesIn(paths.secrets)) {
    for (const key of namesIn(`${paths.secrets}/${secret}`)) {
      const content = readUserFile(`${paths.secrets}/${secret}/${key}`, SECRET_LIMIT_BYTES);
      if (content.kind === 'content') values.push(content.bytes.toString('base64'));
    }
  }
  return values.sort();
}

/** Without the kubelet's own entries. */
function namesIn(folder: string): string[] {
  return existsSync(`${folder}/.`)
    ? readdirSync(folder).filter((name) => !name.startsWith('..'))
    : [];
}
