import { certificatesIn } from '../../net/trust.ts';
import type { S3Location, Selector } from '../location-types.ts';
import type { AwsKeys } from '../s3/signer.ts';
import { lackIn, readSecret } from '../secrets.ts';
import type { StoreContext } from '../store.ts';
import { Renewable } from './renewable.ts';

/** `region` is the bucket's, if the location or its endpoint names one. */
export function awsCredentials(
  location: S3Location,
  region: string,
  context: StoreContext,
): Renewable<AwsKeys> {
  const secret = (selector: Selector): string => readSecret(context.paths, selector).trim();
  // Read again and again, because the kubelet updates a secret that was rotated.
  const mounted = (): AwsKeys => {
    const sessionToken = secret(location.sessionTokenSecret);
    return {
      accessKeyId: secret(location.accessKeySecret),
      secretAccessKey: secret(location.secretKeySecret),
      ...(sessionToken && { sessionToken }),
    };
  };
  const { accessKeyId, secretAccessKey } = mounted();
  if (accessKeyId && secretAccessKey) return new Renewable(() => ({ value: mounted() }));

  const { at, accessKeySecret, secretKeySecret } = location;
  const lack = lackIn(context.paths, at, { accessKeySecret, secretKeySecret });
  // Argo's executor fails here too. With a value that is only empty it goes on to the pod's role.
  if (accessKeySecret && !secretKeySecret && !location.useSDKCreds && location.roleARN === '')
    throw new Error(`${at}.secretKeySecret is missing, and accessKeySecret needs it`);
  const ca = certificatesIn(secret(location.caSecret));
  return new Renewable(async () => {
    const { fetchAwsKeys } = await import('./aws-chain.ts');
    const value = await fetchAwsKeys({ ...location, bucketRegion: region, ca }, context);
    return { value, expiresAt: value.expiration?.getTime() };
  }, lack);
}
