import type { Reply } from '../../net/client.ts';
import { isSuccess } from '../../net/message.ts';
import { certificatesIn } from '../../net/trust.ts';
import type { Call, Session } from '../bucket/calls.ts';
import { ask, once } from '../bucket/calls.ts';
import { awsCredentials } from '../credentials/aws.ts';
import { escapePath } from '../keys.ts';
import type { S3Location, Selector } from '../location-types.ts';
import { readSecret } from '../secrets.ts';
import { isRefusal, xmlRefusal } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import { createClient, md5Header, queryString } from '../wire.ts';
import { xmlText } from '../xml.ts';
import type { Address } from './address.ts';
import { inSessions } from './express.ts';
import type { AwsKeys } from './signer.ts';
import { sign } from './signer.ts';

export const DEFAULT_REGION = 'us-east-1';
const REGION = /^[\w-]+$/;

export interface S3Session extends Session {
  region: () => string;
}

/**
 * Without a region it learns one. It asks before it sends a body or picks one of AWS's hosts, and
 * otherwise takes it from the first refusal.
 */
export function openSession(
  location: S3Location,
  address: Address,
  context: StoreContext,
): S3Session {
  const client = createClient(context, readTrust(location.caSecret, context));
  const keys = awsCredentials(location, address.region, context);
  let region = address.region || DEFAULT_REGION;
  let isSettled = address.region !== '';

  const send = async (call: Call, credentials: AwsKeys, mayMove: boolean): Promise<Reply> => {
    const { method, key, query = {}, content, guard = 'md5', isCleanUp } = call;
    const scope = { service: address.isExpress ? 's3express' : 's3', region, credentials };
    const { url, root } = address.locate('location' in query && mayMove ? '' : region);
    const path = key === '' ? `${root}/` : `${root}/${escapePath(key)}`;
    // A signed checksum guards the payload, at a fraction of the cost of SHA-256.
    const unsigned = {
      ...call.headers,
      'x-amz-content-sha256':
        content && guard === 'sha256'
          ? (await content.digest('sha256')).toString('hex')
          : 'UNSIGNED-PAYLOAD',
      ...(await md5Header(guard === 'md5' ? content : undefined)),
    };
    const headers = await sign({ method, url, path, query, headers: unsigned }, scope);
    const target = path + queryString(query);
    const reply = await client.send({
      method,
      url,
      path: target,
      headers,
      payload: content,
      isCleanUp,
    });
    isSettled ||= isSuccess(reply) && !('location' in query);
    if (isSuccess(reply)) return reply;
    const body = await reply.text();
    const named = reply.header('x-amz-bucket-region') || xmlText(body, 'Region');
    const isElsewhere = reply.status < 404 && REGION.test(named) && named !== scope.region;
    if (!isElsewhere) throw xmlRefusal(reply, body);
    if (!mayMove) {
      const fix = `the bucket is in the region ${named}, not in ${scope.region}`;
      throw new Error(`${xmlRefusal(reply, body).message} (${fix})`);
    }
    region = named;
    return send(call, credentials, false);
  };
  const withKeys = (call: Call): Promise<Reply> =>
    keys.use((credentials) => send(call, credentials, address.region === ''));
  const direct = address.isExpress
    ? inSessions(withKeys, (call, credentials) => send(call, credentials, false))
    : withKeys;

  // A store that refuses a body closes the connection, and its answer is lost.
  const learnRegion = once(async () => {
    try {
      const xml = await ask({ call: direct }, { method: 'GET', key: '', query: { location: '' } });
      const named = xmlText(xml, 'LocationConstraint').trim();
      if (REGION.test(named)) region = named === 'EU' ? 'eu-west-1' : named;
    } catch (error) {
      // The question needs no permission: a refusal names the region too.
      if (!isRefusal(error)) throw error;
    }
  });
  return {
    call: async (call) => {
      if (!isSettled && (address.hasRegionalHosts || (call.key !== '' && call.content)))
        await learnRegion();
      return direct(call);
    },
    region: () => region,
  };
}

function readTrust(selector: Selector, { paths }: StoreContext): { ca?: string[] } {
  if (!selector) return {};
  const ca = certificatesIn(readSecret(paths, selector));
  if (ca.length === 0) throw new Error(`${selector.at}: the secret holds no PEM certificate`);
  return { ca };
}
