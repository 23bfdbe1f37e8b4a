import type { OssLocation } from '../location-types.ts';
import { lackIn, readSecret } from '../secrets.ts';
import type { StoreContext } from '../store.ts';
import type { AlibabaKeys } from './alibaba-chain.ts';
import { Renewable } from './renewable.ts';

export type { AlibabaKeys };

export function alibabaCredentials(
  location: OssLocation,
  context: StoreContext,
): Renewable<AlibabaKeys> {
  if (location.useSDKCreds) {
    return new Renewable(async () =>
      (await import('./alibaba-chain.ts')).fetchAlibabaKeys(context),
    );
  }
  const mounted = (): AlibabaKeys => ({
    accessKeyId: readSecret(context.paths, location.accessKeySecret).trim(),
    accessKeySecret: readSecret(context.paths, location.secretKeySecret).trim(),
    securityToken: location.securityToken,
  });
  const { at, accessKeySecret, secretKeySecret } = location;
  const lack = lackIn(context.paths, at, { accessKeySecret, secretKeySecret });
  return new Renewable(() => ({ value: mounted() }), lack);
}
