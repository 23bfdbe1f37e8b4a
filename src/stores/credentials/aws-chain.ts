import { quote } from '../../base/errors.ts';
import { readTextOrEmpty } from '../../base/files.ts';
import { certificatesIn } from '../../net/trust.ts';
import type { S3Location } from '../location-types.ts';
import type { AwsKeys } from '../s3/signer.ts';
import type { StoreContext } from '../store.ts';
import { readNamedFile } from './answers.ts';
import { fromContainer, fromInstance } from './aws-metadata.ts';
import type { AwsSettings } from './aws-settings.ts';
import { keysOf, readAwsSettings } from './aws-settings.ts';
import type { Sts } from './aws-sts.ts';
import { assumeRole, assumeWebIdentity } from './aws-sts.ts';
import type { Ask } from './service.ts';
import { createAsk, obtain } from './service.ts';

export interface AwsIdentity extends Pick<S3Location, 'roleARN' | 'useSDKCreds' | 'region'> {
  /** The location's region, or else the one in its endpoint. */
  bucketRegion: string;
  /** From `caSecret`. */
  ca: string[];
}

interface Chain {
  settings: AwsSettings;
  ask: Ask;
  sts: Sts;
}

const SOURCE = {
  vendor: 'AWS',
  hint: 'set accessKeySecret and secretKeySecret, or give the pod an IAM role',
};

/**
 * Keys from the pod's surroundings, in the order of AWS's SDK for Go. That for JavaScript has
 * another order, and its container and instance sources take no transport but their own. Its profiles
 * also ask the metadata service when that is switched off.
 */
export function fetchAwsKeys(identity: AwsIdentity, context: StoreContext): Promise<AwsKeys> {
  const { roleARN, bucketRegion } = identity;
  const usesSdk = identity.useSDKCreds || roleARN !== '';
  return obtain(SOURCE, context, async () => {
    const settings = await readAwsSettings(context.env, usesSdk);
    const ask = createAsk(context, { extraCa: [...identity.ca, ...readBundle(settings, usesSdk)] });
    const region = (usesSdk && identity.region) || settings.sts.region || bucketRegion;
    const chain = { settings, ask, sts: { ...settings.sts, region, ask } };
    const keys = await (usesSdk ? fromSdkSources(chain) : fromPodRole(chain));
    return roleARN ? assumeRole(chain.sts, keys, { RoleArn: roleARN }) : keys;
  });
}

/** Upstream knows the variable only in its SDK, so a wrong value fails nothing elsewhere. */
function readBundle({ caBundle }: AwsSettings, usesSdk: boolean): string[] {
  if (!usesSdk || caBundle === '') return certificatesIn(readTextOrEmpty(caBundle));
  const ca = certificatesIn(readNamedFile('AWS_CA_BUNDLE', caBundle));
  if (ca.length === 0) throw new Error(`AWS_CA_BUNDLE: ${caBundle} holds no PEM certificate`);
  return ca;
}

async function fromSdkSources(chain: Chain): Promise<AwsKeys> {
  const { keys, webIdentity, profileName } = chain.settings;
  return keys ?? (webIdentity.tokenFile ? fromPodRole(chain) : fromProfile(chain, [profileName]));
}

function fromPodRole({ settings, ask, sts }: Chain): Promise<AwsKeys> {
  const { webIdentity, container, instance } = settings;
  if (webIdentity.tokenFile) return assumeWebIdentity(sts, webIdentity);
  return container.url ? fromContainer(container, ask) : fromInstance(instance, ask);
}

/** `path` has the profile's name, and then those of the profiles that led to it. */
async function fromProfile(chain: Chain, path: string[]): Promise<AwsKeys> {
  const [name = ''] = path;
  const profile = chain.settings.profiles[name] ?? {};
  const { role_arn: roleArn = '', role_session_name: sessionName = '' } = profile;
  const own = keysOf(
    profile.aws_access_key_id,
    profile.aws_secret_access_key,
    profile.aws_session_token,
  );
  // A source profile that has keys gives those, whatever role it names.
  if (own && path.length > 1) return own;
  const tokenFile = profile.web_identity_token_file;
  if (tokenFile && !own) return assumeWebIdentity(chain.sts, { tokenFile, roleArn, sessionName });
  const keys = await (profile.source_profile
    ? fromSourceProfile(chain, profile.source_profile, path, own)
    : (own ?? fromOtherSource(chain, name)));
  if (roleArn === '') return keys;
  return assumeRole(chain.sts, keys, {
    RoleArn: roleArn,
    RoleSessionName: sessionName,
    ExternalId: profile.external_id,
    DurationSeconds: profile.duration_seconds,
  });
}

async function fromSourceProfile(
  chain: Chain,
  source: string,
  path: string[],
  own: AwsKeys | undefined,
): Promise<AwsKeys> {
  if (own && source === path[0]) return own;
  if (path.includes(source)) throw new Error(`the profile ${quote(source)} is its own source`);
  if (!chain.settings.profiles[source]) throw new Error(`there is no profile ${quote(source)}`);
  return fromProfile(chain, [source, ...path]);
}

async function fromOtherSource(chain: Chain, name: string): Promise<AwsKeys> {
  const { settings, ask } = chain;
  const profile = settings.profiles[name] ?? {};
  const source = profile.credential_source;
  if (source === 'Ec2InstanceMetadata') return fromInstance(settings.instance, ask);
  if (source === 'EcsContainer' && settings.container.url) return fromPodRole(chain);
  if (source) throw new Error(`the credential_source ${quote(source)} has no keys`);
  const isLibrarys = Object.keys(profile).some((key) =>
    /^(sso_|login_session|credential_process)/.test(key),
  );
  if (!isLibrarys) return fromPodRole(chain);
  return (await import('./aws-library.ts')).fromLibrary(name, settings.files, ask);
}
