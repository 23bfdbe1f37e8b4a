import { randomUUID } from 'node:crypto';
import { createIfMissing, crcSupport } from '../bucket/bucket.ts';
import type { Session } from '../bucket/calls.ts';
import { act, ask, once } from '../bucket/calls.ts';
import { bucketDriver } from '../bucket/driver.ts';
import type { Driver } from '../driver.ts';
import type { S3Location } from '../location-types.ts';
import { settingsOf } from '../settings.ts';
import { isRefusal } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import { MIB, textContent } from '../wire.ts';
import { element, textElement } from '../xml.ts';
import { readAddress } from './address.ts';
import { readEncryption } from './encryption.ts';
import type { S3Session } from './session.ts';
import { DEFAULT_REGION, openSession } from './session.ts';

export function openS3(location: S3Location, context: StoreContext): Driver {
  const address = readAddress(location);
  const encryption = readEncryption(location, context.paths);
  const session = openSession(location, address, context);
  const creation = location.createBucketIfNotPresent;
  const create = once(() =>
    createBucket(session, creation?.objectLocking, encryption.bucketDefault),
  );
  const { s3PartSize, s3Parallelism } = settingsOf(context);
  const driver = bucketDriver({
    name: address.bucket,
    describe: (key) => `s3://${address.bucket}/${key}`,
    vendor: 'x-amz',
    call: session.call,
    prepare: async () => {
      if (creation) await create();
      return encryption.onCreate;
    },
    accessHeaders: encryption.onAccess,
    limits: {
      partSize: s3PartSize ?? 5 * MIB,
      // Parts need kms:Decrypt where a bucket encrypts with KMS, and one request doesn't.
      threshold: s3PartSize ?? 16 * MIB,
      maxParts: 10_000,
      // Scaleway and Swift take no more.
      safeParts: 1000,
      parallelism: s3Parallelism,
    },
    partsOptionalUpTo: address.isGoogle ? Infinity : 0,
    // Elsewhere whoever may write may also replace: a locked object gets a new version.
    canReplace: async () => !address.isGoogle || mayDelete(session),
    crc: crcSupport(),
  });
  // A wrong MD5 is no test there, and a session may always abort an upload.
  return address.isExpress ? { ...driver, probe: async () => false } : driver;
}

/** Google lets only those replace an object who may delete it. */
async function mayDelete(session: Session): Promise<boolean> {
  try {
    await act(session, { method: 'DELETE', key: `no-such-object-${randomUUID()}` });
    return true;
  } catch (error) {
    return !isRefusal(error) || error.status !== 403;
  }
}

async function createBucket(
  session: S3Session,
  isLocking: boolean | undefined,
  encryption: string,
): Promise<void> {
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
