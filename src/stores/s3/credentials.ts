import type { Json } from '../../base/json.ts';
import { field, flagOf, textOf } from '../../base/json.ts';
import { Renewable } from '../renewable.ts';
import { readSecret } from '../secrets.ts';
import type { StoreContext } from '../store.ts';
import type { AwsKeys } from './signer.ts';

export function readCredentials(
  json: Json,
  region: string,
  context: StoreContext,
): Renewable<AwsKeys> {
  const secret = (name: string): string => readSecret(context.paths, field(json, name)).trim();
  // Read again and again, because the kubelet updates a secret that was rotated.
  const mounted = (): AwsKeys => {
    const sessionToken = secret('sessionTokenSecret');
    return {
      accessKeyId: secret('accessKeySecret'),
      secretAccessKey: secret('secretKeySecret'),
      ...(sessionToken && { sessionToken }),
    };
  };
  const { accessKeyId, secretAccessKey } = mounted();
  if (accessKeyId && secretAccessKey) return new Renewable(() => ({ value: mounted() }));

  const roleArn = textOf(field(json, 'roleARN'));
  const usesSdk = flagOf(field(json, 'useSDKCreds'));
  return new Renewable(async () => {
    const { fetchKeys } = await import('./identity.ts');
    const value = await fetchKeys({ roleArn, usesSdk, region }, context);
    return { value, expiresAt: value.expiration?.getTime() };
  });
}
