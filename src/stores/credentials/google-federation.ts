import { AwsClient, IdentityPoolClient, PluggableAuthClient } from 'google-auth-library';
import type { Json } from '../../base/json.ts';
import { askForLibrary, flatHeaders, withLibrary } from './library.ts';
import type { Lease } from './renewable.ts';
import type { Ask } from './service.ts';
import { FORM_TYPE } from './service.ts';

const transporterOptions = {
  fetchImplementation: fetchForLibrary,
  retryConfig: { shouldRetry: () => false },
  // With any agent the library looks for no proxy.
  agent: () => undefined,
};

/** Workload Identity Federation, with its sources of a token: a file, a URL, AWS or a program. */
export function federate(file: Json, scopes: string[], ask: Ask): Promise<Lease<string>> {
  return withLibrary(ask, async () => {
    // The library checks the fields.
    const fields = JSON.parse(JSON.stringify(file.value));
    const source = fields.credential_source ?? {};
    const kind = source.executable ? PluggableAuthClient : IdentityPoolClient;
    const options = { ...fields, scopes, transporterOptions };
    const client = new (source.environment_id ? AwsClient : kind)(options);
    // Its inner client for the trade has a transport of its own, which only a certificate needs.
    if (!source.certificate) Reflect.get(client, 'stsCredential').transporter = client.transporter;
    const { token } = await client.getAccessToken();
    if (!token) throw new Error('the answer has no token');
    return { value: `Bearer ${token}`, expiresAt: client.credentials.expiry_date ?? undefined };
  });
}

async function fetchForLibrary(
  url: URL,
  { method, headers, body }: RequestInit,
): Promise<Response> {
  const answer = await askForLibrary({
    method: method ?? 'GET',
    url: new URL(url),
    headers: {
      ...(body instanceof URLSearchParams && { 'content-type': FORM_TYPE }),
      ...Object.fromEntries(new Headers(headers)),
    },
    body: body ? String(body) : undefined,
  });
  const { status } = answer.reply;
  return new Response(answer.text || null, { status, headers: flatHeaders(answer) });
}
