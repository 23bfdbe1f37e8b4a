import { readFileSync } from 'node:fs';
import type { Environment } from '../../base/environment.ts';
import { lendRootsToLibraries } from '../../net/trust.ts';
import { credentialsError, garbled, isSuccess, xmlRefusal } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import { createClient, parseUrl, textContent } from '../wire.ts';
import { xmlText } from '../xml.ts';
import { awsDomain } from './address.ts';
import type { AwsKeys } from './signer.ts';
import { sign } from './signer.ts';

export interface Identity {
  roleArn: string;
  usesSdk: boolean;
  /** The bucket's, if it is known. */
  region: string;
}

const HINT = 'set accessKeySecret and secretKeySecret, or give the pod an IAM role';

/** Keys from the pod's surroundings. A web identity, the usual source, loads no package of AWS's. */
export async function fetchKeys(identity: Identity, context: StoreContext): Promise<AwsKeys> {
  const { roleArn, usesSdk, region } = identity;
  const sts: Sts = (parameters, keys) => askSts(parameters, keys, region, context);
  try {
    if (roleArn === '') return await (usesSdk ? defaultChain(sts, context) : podRole(sts, context));
    return await sts({ Action: 'AssumeRole', RoleArn: roleArn }, await defaultChain(sts, context));
  } catch (error) {
    throw credentialsError('AWS', error, HINT);
  }
}

/** The SDK's own client for STS would double the memory, and know nothing of proxies. */
type Sts = (parameters: object, keys?: AwsKeys) => Promise<AwsKeys>;

async function defaultChain(sts: Sts, { env }: StoreContext): Promise<AwsKeys> {
  const { defaultProvider } = await loadProviders(env);
  return defaultProvider({
    roleAssumer: (keys, parameters) => sts({ Action: 'AssumeRole', ...parameters }, keys),
    roleAssumerWithWebIdentity: (parameters) =>
      sts({ Action: 'AssumeRoleWithWebIdentity', ...parameters }),
  })();
}

async function podRole(sts: Sts, { env }: StoreContext): Promise<AwsKeys> {
  if (env('AWS_WEB_IDENTITY_TOKEN_FILE')) {
    return sts({
      Action: 'AssumeRoleWithWebIdentity',
      RoleArn: env('AWS_ROLE_ARN'),
      RoleSessionName: env('AWS_ROLE_SESSION_NAME'),
      WebIdentityToken: readFileSync(env('AWS_WEB_IDENTITY_TOKEN_FILE'), 'utf8').trim(),
    });
  }
  if (env('AWS_CONTAINER_CREDENTIALS_FULL_URI') || env('AWS_CONTAINER_CREDENTIALS_RELATIVE_URI')) {
    return (await loadProviders(env)).fromHttp({})();
  }
  if (env('AWS_EC2_METADATA_DISABLED') === 'true') throw new Error('the pod has no role');
  return (await loadProviders(env)).fromInstanceMetadata({
    maxRetries: 2,
  })();
}

function loadProviders(env: Environment): Promise<typeof import('./providers.ts')> {
  lendRootsToLibraries(env);
  return import('./providers.ts');
}

async function askSts(
  parameters: object,
  credentials: AwsKeys | undefined,
  bucketRegion: string,
  context: StoreContext,
): Promise<AwsKeys> {
  const { env } = context;
  const region = env('AWS_REGION') || env('AWS_DEFAULT_REGION') || bucketRegion || 'us-east-1';
  const endpoint = env('AWS_ENDPOINT_URL_STS') || env('AWS_ENDPOINT_URL');
  const url = parseUrl('the endpoint of STS', endpoint || `sts.${region}.${awsDomain(region)}`);
  const form = new URLSearchParams({ Version: '2011-06-15', RoleSessionName: 'argoexec' });
  for (const [name, value] of Object.entries(parameters)) if (value) form.set(name, String(value));
  const body = form.toString();
  const plain = { 'content-type': 'application/x-www-form-urlencoded' };
  const request = { method: 'POST', url, path: url.pathname, query: {}, headers: plain, body };
  const headers = credentials
    ? await sign(request, { service: 'sts', region, credentials })
    : plain;
  const reply = await createClient(context).send({
    ...request,
    headers,
    payload: textContent(body),
  });
  const answer = await reply.text();
  if (!isSuccess(reply)) throw xmlRefusal(reply, answer);
  const expiration = new Date(xmlText(answer, 'Expiration'));
  if (Number.isNaN(expiration.getTime())) throw garbled('the answer of STS has no keys');
  return {
    accessKeyId: xmlText(answer, 'AccessKeyId'),
    secretAccessKey: xmlText(answer, 'SecretAccessKey'),
    sessionToken: xmlText(answer, 'SessionToken'),
    expiration,
  };
}
