// Neither library has a public way to give it a transport, so we reach inside each. These tests fail
// when a new version moves what we reach for: its calls would then miss our proxies and certificates.
import { writeFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { fetchAlibabaKeys } from '../../../../src/stores/credentials/alibaba-chain.ts';
import { federate } from '../../../../src/stores/credentials/google-federation.ts';
import { scratchFolder } from '../../../support/process.ts';
import { storePod } from '../../../support/stores/context.ts';
import { serve } from '../../../support/stores/proxy.ts';
import { createAsk } from '../../../../src/stores/credentials/service.ts';

afterEach(() => vi.unstubAllEnvs());

function service(t, grant) {
  return serve(t, (_request, response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify(grant)),
  );
}

test("Google's inner client trades a token over our transport", async (t) => {
  const { url } = await service(t, { access_token: 'traded', expires_in: 3600 });
  const file = `${scratchFolder(t)}/token`;
  writeFileSync(file, 'jwt');
  const value = {
    type: 'external_account',
    audience: 'pool',
    subject_token_type: 'jwt',
    token_url: url,
    credential_source: { file },
  };
  const ask = createAsk(storePod(t).context);
  const asked = [];
  const lease = await federate(
    { value, at: 'file' },
    [],
    (call) => (asked.push(call.url.origin), ask(call)),
  );
  expect([lease.value, asked]).toEqual(['Bearer traded', [url]]);
});

test("Alibaba's chain asks for keys over our transport", async (t) => {
  const Expiration = new Date(Date.now() + 3_600_000).toISOString().replace(/\.\d+/, '');
  const { url } = await service(t, {
    Code: 'Success',
    AccessKeyId: 'id',
    AccessKeySecret: 's',
    SecurityToken: 't',
    Expiration,
  });
  vi.stubEnv('ALIBABA_CLOUD_ECS_METADATA_DISABLED', 'true');
  vi.stubEnv('ALIBABA_CLOUD_CREDENTIALS_URI', url);
  const { context } = storePod(t);
  const logged = [];
  context.log.debug = (message) => logged.push(message);
  expect((await fetchAlibabaKeys(context)).value.accessKeyId).toBe('id');
  expect(logged).toEqual(['HTTP request', 'HTTP answer']);
});
