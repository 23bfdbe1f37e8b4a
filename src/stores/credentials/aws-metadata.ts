import { lookup } from 'node:dns/promises';
import { isSuccess } from '../../net/message.ts';
import { hostOf, parseHttpUrl } from '../../net/url.ts';
import type { AwsKeys } from '../s3/signer.ts';
import { parseUrl } from '../wire.ts';
import { grantOf, readNamedFile, refusalOf } from './answers.ts';
import type { AwsSettings } from './aws-settings.ts';
import type { Answer, Ask } from './service.ts';
import { LikelyFinalError, PROBE_MS } from './service.ts';

/** Loopback, and the agents of ECS and EKS. */
const LOCAL_ADDRESS = /^(127\..*|::1|169\.254\.170\.23?|fd00:ec2::23)$/;
const ROLES = '/latest/meta-data/iam/security-credentials/';
/** Under a hop limit of 1 the answer never reaches a pod. */
const TOKEN_MS = 1000;

/** The agent of EKS Pod Identity, or of ECS. */
export async function fromContainer(
  settings: AwsSettings['container'],
  ask: Ask,
): Promise<AwsKeys> {
  const url = parseHttpUrl('AWS_CONTAINER_CREDENTIALS_FULL_URI', settings.url);
  const isDirect = url.protocol === 'http:';
  // With a token's file upstream allows any host.
  if (isDirect && !settings.tokenFile && !(await isLocal(url))) {
    throw new Error(`AWS_CONTAINER_CREDENTIALS_FULL_URI must use https to reach ${url.hostname}`);
  }
  const authorization = settings.tokenFile
    ? readNamedFile('AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE', settings.tokenFile)
    : settings.token.trim();
  const headers = { accept: 'application/json', ...(authorization && { authorization }) };
  return keysIn(await ask({ method: 'GET', url, headers, isDirect }));
}

async function isLocal(url: URL): Promise<boolean> {
  const found = await lookup(hostOf(url), { all: true });
  return found.every(({ address }) => LOCAL_ADDRESS.test(address));
}

/** The node's role: by version 2 of the metadata service, or by version 1 if that gives no token. */
export async function fromInstance(settings: AwsSettings['instance'], ask: Ask): Promise<AwsKeys> {
  if (settings.isOff) throw new Error('the pod has no role');
  const base = parseUrl('AWS_EC2_METADATA_SERVICE_ENDPOINT', settings.url, 'http');
  const call = (
    method: string,
    path: string,
    headers: Record<string, string>,
    probeMs = PROBE_MS,
  ): Promise<Answer> => ask({ method, url: new URL(path, base), headers, isDirect: true, probeMs });
  const askToken = async (limitMs: number): Promise<Record<string, string>> => {
    const life = { 'x-aws-ec2-metadata-token-ttl-seconds': '21600' };
    return {
      'x-aws-ec2-metadata-token': textIn(await call('PUT', '/latest/api/token', life, limitMs)),
    };
  };
  let headers = await (settings.needsToken
    ? askToken(PROBE_MS)
    : askToken(TOKEN_MS).catch(() => ({})));
  let roles = await call('GET', ROLES, headers);
  if (roles.reply.status === 401) {
    headers = await askToken(PROBE_MS).catch(blameHopLimit);
    roles = await call('GET', ROLES, headers);
  }
  if (roles.reply.status === 404) throw new Error('neither the pod nor its node has a role');
  return keysIn(await call('GET', ROLES + textIn(roles).split('\n')[0], headers));
}

function blameHopLimit(cause: unknown): never {
  if (!(cause instanceof LikelyFinalError)) throw cause;
  const reason = "the node's metadata service sent no token: its hop limit may keep pods out";
  throw new LikelyFinalError(reason, { cause });
}

function textIn(answer: Answer): string {
  if (isSuccess(answer.reply)) return answer.text.trim();
  throw refusalOf(answer);
}

function keysIn(answer: Answer): AwsKeys {
  const grant = grantOf(answer, 'SecretAccessKey');
  const expiresAt = Date.parse(grant('Expiration'));
  return {
    accessKeyId: grant('AccessKeyId'),
    secretAccessKey: grant('SecretAccessKey'),
    ...(grant('Token') && { sessionToken: grant('Token') }),
    ...(expiresAt > 0 && { expiration: new Date(expiresAt) }),
  };
}
