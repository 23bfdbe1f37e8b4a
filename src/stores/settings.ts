import type { Environment } from '../base/environment.ts';
import type { Log } from '../base/log.ts';
import { parseInteger } from '../base/numbers.ts';
import { readNetworkSettings } from '../net/settings.ts';
import { isSwitchedOn, readTimeoutMs } from '../pod/settings.ts';
import type { StoreContext, StoreSettings } from './store.ts';

/** Reads the stores' settings. Stores that are opened with one context share their credentials. */
export function createStoreContext(
  { paths, env, log }: Pick<StoreContext, 'paths' | 'env' | 'log'>,
  signal: AbortSignal,
): StoreContext {
  return { paths, env, log, signal, settings: readStoreSettings(env, log) };
}

export function readStoreSettings(env: Environment, log: Log): StoreSettings {
  // A bad value never failed a step under upstream's executor, so it gets only a warning.
  const tuning = (name: string, least: number, most: number): number | undefined => {
    const value = parseInteger(env(name));
    if (value >= least && value <= most) return value;
    if (env(name) !== '') log.warn(`ignored ${name}, which is out of range`, { value: env(name) });
    return undefined;
  };
  const inherited = ['PATH', 'HOME', 'SSH_AUTH_SOCK', 'SystemRoot'].filter(env);
  const partMib = tuning('ARTIFACT_S3_UPLOAD_PART_SIZE_MIB', 5, 5120);
  return {
    git: {
      variables: Object.fromEntries(inherited.map((name) => [name, env(name)])),
      knownHosts: env('SSH_KNOWN_HOSTS'),
      clonesInPlace: isSwitchedOn(env, 'git-clone-in-place'),
    },
    retryMs: readTimeoutMs(env, 'store-retry-timeout'),
    network: readNetworkSettings(env),
    s3PartSize: partMib && partMib * 2 ** 20,
    s3Parallelism: tuning('ARTIFACT_S3_UPLOAD_THREADS', 1, Infinity) ?? Infinity,
    verifiesDownloads: isSwitchedOn(env, 'store-verify-downloads'),
    gcsEmulator: env('STORAGE_EMULATOR_HOST'),
  };
}

/** For a context that wasn't made by `createStoreContext`. */
export function settingsOf({ settings, env, log }: StoreContext): StoreSettings {
  return settings ?? readStoreSettings(env, log);
}
