import type { Json } from '../../base/json.ts';
import { field, flagOf, isPresent } from '../../base/json.ts';
import { parseInteger } from '../../base/numbers.ts';
import type { Reply } from '../../net/client.ts';
import { certificatesIn } from '../../net/trust.ts';
import type { Bucket, Call } from '../bucket.ts';
import { ask, bucketDriver, createIfMissing, once } from '../bucket.ts';
import { awsCredentials } from '../credentials/aws.ts';
import type { Driver } from '../driver.ts';
import type { S3Location } from '../location.ts';
import { escapePath } from '../location.ts';
import { namesSecret, readSecret } from '../secrets.ts';
import { isSuccess, xmlRefusal } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import { createClient, MIB, queryString, textContent } from '../wire.ts';
import { element, textElement, xmlText } from '../xml.ts';
import type { Address } from './address.ts';
import { readAddress } from './address.ts';
import { readEncryption } from './encryption.ts';
import type { AwsKeys } from './signer.ts';
import { sign } from './signer.ts';

const DEFAULT_REGION = 'us-east-1';

export function openS3(location: S3Location, context: StoreContext): Driver {
  const { json } = location;
  const address = readAddress(json);
  const encryption = readEncryption(field(json, 'encryptionOptions'), address, context.paths);
  const session = openSession(location, address, context);
  const creation = field(json, 'createBucketIfNotPresent');
  const create = once(() => createBucket(session, creation, encryption.bucketDefault));
  return bucketDriver({
    describe: (key) => `s3://${address.bucket}/${key}`,
    call: session.call,
    prepare: async () => {
      if (isPresent(creation)) await create();
      return encryption.onCreate;
    },
    accessHeaders: encryption.onAccess,
    partSize: readTuning(context, 'ARTIFACT_S3_UPLOAD_PART_SIZE_MIB', 5, 5120, 5) * MIB,
    parallelism: readTuning(context, 'ARTIFACT_S3_UPLOAD_THREADS', 1, Infinity, 8),
  });
}

interface Session extends Pick<Bucket, 'call'> {
  region: () => string;
}

/** Learns the region from the first refusal, which costs no round trip where the guess is right. */
function openSession(location: S3Location, address: Address, context: StoreContext): Session {
  const client = createClient(context, readTrust(field(location.json, 'caSecret'), context));
  const keys = awsCredentials(location, address.region, context);
  let region = address.region || DEFAULT_REGION;

  const send = async (call: Call, credentials: AwsKeys, mayMove: boolean): Promise<Reply> => {
    const { method, key, query = {}, content, isCleanUp } = call;
    const scope = { service: 's3', region, credentials };
    const { url, root } = address.locate(region);
    const path = key === '' ? `${root}/` : `${root}/${escapePath(key)}`;
    // The signed MD5 guards the payload, at a third of the cost of both sums.
    const unsigned = {
      ...call.headers,
      'x-amz-content-sha256': 'UNSIGNED-PAYLOAD',
      ...(content && { 'content-md5': content.md5 }),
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
    if (isSuccess(reply)) return reply;
    const body = await reply.text();
    const named = reply.header('x-amz-bucket-region') || xmlText(body, 'Region');
    const isElsewhere = reply.status < 404 && /^[\w-]+$/.test(named) && named !== scope.region;
    if (!isElsewhere) throw xmlRefusal(reply, body);
    if (!mayMove) {
      const fix = `the bucket is in the region ${named}, not in ${scope.region}`;
      throw new Error(`${xmlRefusal(reply, body).message} (${fix})`);
    }
    region = named;
    return send(call, credentials, false);
  };
  return {
    call: (call) => keys.use((credentials) => send(call, credentials, address.region === '')),
    region: () => region,
  };
}

function readTrust(selector: Json, { paths }: StoreContext): { ca?: string[] } {
  if (!namesSecret(selector)) return {};
  const ca = certificatesIn(readSecret(paths, selector));
  if (ca.length === 0) throw new Error(`${selector.at}: the secret holds no PEM certificate`);
  return { ca };
}

async function createBucket(session: Session, options: Json, encryption: string): Promise<void> {
  const isLocking = flagOf(field(options, 'objectLocking'));
  const isNew = await createIfMissing(session, () => {
    const region = session.region();
    const place = element('CreateBucketConfiguration', textElement('LocationConstraint', region));
    return {
      content: textContent(region === DEFAULT_REGION ? '' : place),
      ...(isLocking && { headers: { 'x-amz-bucket-object-lock-enabled': 'true' } }),
    };
  });
  if (!isNew || encryption === '') return;
  const query = { encryption: '' };
  await ask(session, { method: 'PUT', key: '', query, content: textContent(encryption) });
}

/** A bad value never failed a step under upstream's executor, so it gets only a warning. */
function readTuning(
  { env, log }: StoreContext,
  name: string,
  least: number,
  most: number,
  fallback: number,
): number {
  const value = parseInteger(env(name));
  if (value >= least && value <= most) return value;
  if (env(name) !== '') log.warn(`ignored ${name}, which is out of range`, { value: env(name) });
  return fallback;
}
