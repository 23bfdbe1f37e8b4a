import { generateKeyPairSync, verify } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { googleCredentials } from '../../../../src/stores/credentials/google.ts';
import { scratchFolder } from '../../../support/process.ts';
import { shared, storePod } from '../../../support/stores/context.ts';
import { serve } from '../../../support/stores/proxy.ts';

const keyPair = shared(() => generateKeyPairSync('rsa', { modulusLength: 2048 }));

async function fakeGoogle(t) {
  const calls = [];
  const { url } = await serve(t, async (request, response) => {
    calls.push({ authorization: request.headers.authorization, body: await text(request) });
    const grant = { access_token: 'own', accessToken: 'lent', expires_in: 3600 };
    response.end(JSON.stringify(grant));
  });
  const account = {
    type: 'service_account',
    client_email: 'flows@example.test',
    private_key: keyPair().privateKey.export({ type: 'pkcs8', format: 'pem' }),
    token_uri: `${url}/token`,
  };
  return { url, calls, account };
}

function headersFromFile(t, content, variables) {
  const file = `${scratchFolder(t)}/credentials.json`;
  writeFileSync(file, `\uFEFF${JSON.stringify(content)}\r\n`);
  const { context } = storePod(t, { GOOGLE_APPLICATION_CREDENTIALS: file, ...variables });
  return googleCredentials(undefined, context).get();
}

function claimsIn({ body }) {
  const [head, claims, signature] = new URLSearchParams(body).get('assertion').split('.');
  const signed = Buffer.from(`${head}.${claims}`);
  expect(verify('sha256', signed, keyPair().publicKey, Buffer.from(signature, 'base64url'))).toBe(
    true,
  );
  return JSON.parse(Buffer.from(claims, 'base64url'));
}

test('a key is traded at its own token_uri', async (t) => {
  const { calls, account } = await fakeGoogle(t);
  const pod = storePod(t);
  const headers = googleCredentials(pod.secret('key', JSON.stringify(account)), pod.context);
  expect(await headers.get()).toEqual({ authorization: 'Bearer own' });
  expect(claimsIn(calls[0])).toMatchObject({ iss: account.client_email, aud: account.token_uri });
});

test.for([
  [{}, 'in-file'],
  [{ GOOGLE_CLOUD_QUOTA_PROJECT: 'in-variable' }, 'in-variable'],
])('with %j the quota project is %s', async ([variables, project], t) => {
  const { account } = await fakeGoogle(t);
  const headers = await headersFromFile(t, { ...account, quota_project_id: 'in-file' }, variables);
  expect(headers['x-goog-user-project']).toBe(project);
});

test('impersonation starts from a token with the scope cloud-platform', async (t) => {
  const { url, calls, account } = await fakeGoogle(t);
  const headers = await headersFromFile(t, {
    type: 'impersonated_service_account',
    service_account_impersonation_url: `${url}/lend`,
    source_credentials: account,
  });
  expect(claimsIn(calls[0]).scope).toContain('/auth/cloud-platform');
  expect([calls[1].authorization, headers.authorization]).toEqual(['Bearer own', 'Bearer lent']);
});

test("a workflow's key can't name a file to send", async (t) => {
  const { url, calls } = await fakeGoogle(t);
  const pod = storePod(t);
  const file = `${scratchFolder(t)}/private`;
  writeFileSync(file, 'private');
  const key = { type: 'external_account', token_url: url, credential_source: { file } };
  const headers = googleCredentials(pod.secret('key', JSON.stringify(key)), pod.context);
  await expect(headers.get()).rejects.toThrow("the key is not a service account's");
  expect(calls).toEqual([]);
});
