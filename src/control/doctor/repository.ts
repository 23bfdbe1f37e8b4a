import { messageOf, quote } from '../../base/errors.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent } from '../../base/json.ts';
import { isFull } from '../../stores/location.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { Cluster } from '../cluster.ts';
import { entriesOf, PREFIX } from '../metadata.ts';
import type { Verdict } from './check.ts';
import { fail, ok, unknown, warn } from './check.ts';
import type { Config } from './controller.ts';
import { parseSettings } from './controller.ts';

/** The repository that a workflow of this namespace gets by default, and then each Secret that it names. */
export async function checkRepository(
  cluster: Cluster,
  home: Cluster,
  config: Config,
): Promise<Verdict[]> {
  const repository = await findRepository(cluster, home, config.settings);
  if ('status' in repository) return [repository];
  let location;
  try {
    location = readLocation(repository);
  } catch (error) {
    return [fail(messageOf(error), 'correct that field')];
  }
  if (location === undefined) {
    return [
      warn(
        'there is no artifact repository, so each artifact needs a full location',
        'configure one, if steps pass artifacts',
      ),
    ];
  }
  const { type } = location;
  const json = field(repository, type);
  const subject = `${type}${'bucket' in location ? ` bucket ${quote(location.bucket)}` : ''}, from ${repository.at.split(': ')[0]}`;
  if ('bucket' in location && !isFull({ ...location, key: 'any' })) {
    return [
      fail(
        `${subject}, is incomplete`,
        `give ${json.at} its ${type === 'gcs' ? '' : 'endpoint and '}${type === 'azure' ? 'container' : 'bucket'}`,
      ),
    ];
  }
  const secrets = await Promise.all(
    secretsOf(json).map((each) => checkSecret(cluster, each).catch(unknown)),
  );
  const faults = secrets.filter((each) => each !== undefined);
  return faults.length > 0
    ? faults
    : [
        ok(
          `${subject}; ${secrets.length > 0 ? 'its Secrets have their keys' : 'it names no Secret'}`,
        ),
      ];
}

async function findRepository(
  cluster: Cluster,
  home: Cluster,
  settings: Json,
): Promise<Json | Verdict> {
  const reference = jsonAt(settings, 'workflowDefaults', 'spec', 'artifactRepositoryRef');
  const name = textAt(reference, 'configMap') || 'artifact-repositories';
  for (const place of isPresent(reference) ? [cluster, home] : [cluster]) {
    const configMap = await place.find('configmaps', name);
    if (configMap === undefined) continue;
    const key =
      textAt(reference, 'key') ||
      textAt(configMap, 'metadata', 'annotations', `${PREFIX}/default-artifact-repository`);
    if (!isPresent(jsonAt(configMap, 'data', key))) continue;
    const at = `${place.namespace}/${name}: ${key}`;
    try {
      return { at, value: parseSettings(textAt(configMap, 'data', key)) };
    } catch (error) {
      return fail(`${at} can't be read: ${messageOf(error)}`, 'make it valid YAML');
    }
  }
  if (!isPresent(reference)) return field(settings, 'artifactRepository');
  return fail(
    `${reference.at} names no key of a ConfigMap ${quote(name)}`,
    `create it in ${cluster.namespace} or ${home.namespace}`,
  );
}

function secretsOf(json: Json): Json[] {
  return entriesOf(json).flatMap(([key, value]) =>
    key.endsWith('Secret') && textAt(value, 'name') !== '' ? [value] : secretsOf(value),
  );
}

/** A pod takes its Secrets from its own namespace, wherever the repository is configured. */
async function checkSecret(cluster: Cluster, selector: Json): Promise<Verdict | undefined> {
  const [name, key] = [textAt(selector, 'name'), textAt(selector, 'key')];
  const secret = await cluster.find('secrets', name);
  if (secret && textAt(secret, 'data', key) !== '') return undefined;
  const subject = `Secret ${cluster.namespace}/${name}`;
  return secret
    ? fail(`the ${subject} has no key ${quote(key)}`, `add it, or correct ${selector.at}`)
    : fail(
        `there is no ${subject}, so no pod with an artifact can start`,
        `create it there, with the key ${quote(key)}`,
      );
}
