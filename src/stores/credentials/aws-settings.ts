import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { quote } from '../../base/errors.ts';
import type { AwsKeys } from '../s3/signer.ts';

export type Profile = Record<string, string | undefined>;

/** What AWS's variables and shared files say. An absent text is empty. */
export interface AwsSettings {
  keys: AwsKeys | undefined;
  webIdentity: { tokenFile: string; roleArn: string; sessionName: string };
  container: { url: string; token: string; tokenFile: string };
  instance: { url: string; isOff: boolean; needsToken: boolean };
  sts: { url: string; region: string; usesFips: boolean; usesDualStack: boolean };
  caBundle: string;
  profileName: string;
  profiles: Record<string, Profile>;
  files: { filepath: string; configFilepath: string; ignoreCache: true };
}

/** Upstream reads the shared files only for `useSDKCreds` and `roleARN`. */
export async function readAwsSettings(env: Environment, readsFiles: boolean): Promise<AwsSettings> {
  const folder = join(env('HOME') || env('USERPROFILE') || '/', '.aws');
  const filepath = env('AWS_SHARED_CREDENTIALS_FILE') || join(folder, 'credentials');
  const configFilepath = env('AWS_CONFIG_FILE') || join(folder, 'config');
  const files = { filepath, configFilepath, ignoreCache: true } as const;
  const hasFiles = readsFiles && [filepath, configFilepath].some((file) => existsSync(file));
  const profiles = hasFiles ? await (await import('./aws-library.ts')).parseKnownFiles(files) : {};
  const named = env('AWS_PROFILE') || env('AWS_DEFAULT_PROFILE');
  const profileName = named || 'default';
  if (readsFiles && profileName !== 'default' && !profiles[profileName] && !keysIn(env)) {
    throw new Error(
      `AWS_PROFILE: there is no profile ${quote(named)} in ${filepath} or ${configFilepath}`,
    );
  }
  const setting = (name: string): string =>
    env(`AWS_${name}`).trim() || (profiles[profileName]?.[name.toLowerCase()] ?? '');
  const isSet = (name: string): boolean => setting(name).toLowerCase() === 'true';
  const relative = env('AWS_CONTAINER_CREDENTIALS_RELATIVE_URI');
  const isIpv6 = setting('EC2_METADATA_SERVICE_ENDPOINT_MODE').toLowerCase() === 'ipv6';
  const endpoint = setting('ENDPOINT_URL_STS') || setting('ENDPOINT_URL');
  return {
    keys: keysIn(env),
    webIdentity: {
      tokenFile: env('AWS_WEB_IDENTITY_TOKEN_FILE'),
      roleArn: env('AWS_ROLE_ARN'),
      sessionName: env('AWS_ROLE_SESSION_NAME'),
    },
    container: {
      url: relative ? `http://169.254.170.2${relative}` : env('AWS_CONTAINER_CREDENTIALS_FULL_URI'),
      token: env('AWS_CONTAINER_AUTHORIZATION_TOKEN'),
      tokenFile: env('AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE'),
    },
    instance: {
      url:
        setting('EC2_METADATA_SERVICE_ENDPOINT') ||
        (isIpv6 ? '[fd00:ec2::254]' : '169.254.169.254'),
      isOff: isSet('EC2_METADATA_DISABLED'),
      needsToken: isSet('EC2_METADATA_V1_DISABLED'),
    },
    sts: {
      url: isSet('IGNORE_CONFIGURED_ENDPOINT_URLS') ? '' : endpoint,
      region: env('AWS_REGION') || env('AWS_DEFAULT_REGION') || setting('REGION'),
      usesFips: isSet('USE_FIPS_ENDPOINT'),
      usesDualStack: isSet('USE_DUALSTACK_ENDPOINT'),
    },
    caBundle: setting('CA_BUNDLE'),
    profileName,
    profiles,
    files,
  };
}

function keysIn(env: Environment): AwsKeys | undefined {
  return keysOf(
    env('AWS_ACCESS_KEY_ID') || env('AWS_ACCESS_KEY'),
    env('AWS_SECRET_ACCESS_KEY') || env('AWS_SECRET_KEY'),
    env('AWS_SESSION_TOKEN'),
  );
}

export function keysOf(id = '', secret = '', token = ''): AwsKeys | undefined {
  if (id === '' || secret === '') return undefined;
  const session = token && { sessionToken: token.trim() };
  return { accessKeyId: id.trim(), secretAccessKey: secret.trim(), ...session };
}
