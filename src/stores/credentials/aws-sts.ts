import { isSuccess } from '../../net/message.ts';
import type { AwsKeys } from '../s3/signer.ts';
import { sign } from '../s3/signer.ts';
import { garbled, xmlRefusal } from '../store-error.ts';
import { parseUrl } from '../wire.ts';
import { xmlText } from '../xml.ts';
import { readNamedFile } from './answers.ts';
import { awsPartition } from './aws-partition.ts';
import type { AwsSettings } from './aws-settings.ts';
import type { Ask } from './service.ts';
import { FORM_TYPE, LikelyFinalError } from './service.ts';

// The SDK's own client would cost each `init` and `wait` of a pod with a role 3 MiB and 60 ms of CPU.

export type Sts = AwsSettings['sts'] & { ask: Ask };
type Parameters = Record<string, string | undefined>;

/** STS also says the first when it failed to fetch the issuer's keys. The kubelet mends the second. */
const TOKEN_CODES = /^(InvalidIdentityToken|ExpiredToken)/;

export function assumeRole(sts: Sts, keys: AwsKeys, parameters: Parameters): Promise<AwsKeys> {
  return askSts(sts, { Action: 'AssumeRole', ...parameters }, keys);
}

export async function assumeWebIdentity(
  sts: Sts,
  { tokenFile, roleArn, sessionName }: AwsSettings['webIdentity'],
): Promise<AwsKeys> {
  return askSts(sts, {
    Action: 'AssumeRoleWithWebIdentity',
    RoleArn: roleArn,
    RoleSessionName: sessionName,
    WebIdentityToken: readNamedFile('AWS_WEB_IDENTITY_TOKEN_FILE', tokenFile),
  });
}

/** The server, and the region to sign for. */
export function stsEndpoint(settings: AwsSettings['sts']): { url: URL; region: string } {
  const named = settings.region.replace(/^aws-global$/, '');
  const plain = named.replace(/^fips-|-fips/, '');
  const region = plain || 'us-east-1';
  const { usesDualStack } = settings;
  // GovCloud's usual hosts are its FIPS hosts.
  const isFips =
    (settings.usesFips || plain !== named) && (usesDualStack || !region.startsWith('us-gov-'));
  const { domain, dualStackDomain } = awsPartition(region);
  const regional = `sts${isFips ? '-fips' : ''}.${region}.${usesDualStack ? dualStackDomain : domain}`;
  const host = plain || isFips || usesDualStack ? regional : 'sts.amazonaws.com';
  return { url: parseUrl('the endpoint of STS', settings.url || host), region };
}

async function askSts(sts: Sts, parameters: Parameters, credentials?: AwsKeys): Promise<AwsKeys> {
  const { url, region } = stsEndpoint(sts);
  const form = new URLSearchParams({ Version: '2011-06-15', RoleSessionName: 'argoexec' });
  for (const [name, value] of Object.entries(parameters)) if (value) form.set(name, value);
  const call = { method: 'POST', url, headers: { 'content-type': FORM_TYPE }, body: String(form) };
  const headers = credentials
    ? await sign(
        { ...call, path: url.pathname, query: {} },
        { service: 'sts', region, credentials },
      )
    : call.headers;
  const { reply, text } = await sts.ask({ ...call, headers });
  if (!isSuccess(reply)) {
    const refusal = xmlRefusal(reply, text);
    throw TOKEN_CODES.test(refusal.code) ? new LikelyFinalError(refusal.message) : refusal;
  }
  const expiration = new Date(xmlText(text, 'Expiration'));
  if (Number.isNaN(expiration.getTime())) throw garbled('the answer of STS has no keys');
  return {
    accessKeyId: xmlText(text, 'AccessKeyId'),
    secretAccessKey: xmlText(text, 'SecretAccessKey'),
    sessionToken: xmlText(text, 'SessionToken'),
    expiration,
  };
}
