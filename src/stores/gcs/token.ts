import type { AuthClient } from 'google-auth-library';
import { GoogleAuth, JWT } from 'google-auth-library';
import { field, parseJson, textOf } from '../../base/json.ts';
import { agentFor } from '../../net/agents.ts';
import type { Lease } from '../renewable.ts';
import { credentialsError } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import { readStallMs } from '../wire.ts';

const SCOPE = 'https://www.googleapis.com/auth/devstorage.read_write';
const HINT = 'set serviceAccountKeySecret, or give the pod a Workload Identity';

/** From a service account's key, or without one from Application Default Credentials. */
export async function fetchGoogleToken(key: string, context: StoreContext): Promise<Lease<string>> {
  try {
    const client = await createClient(key, context);
    const { token } = await client.getAccessToken();
    if (!token) throw new Error('the answer has no token');
    return { value: token, expiresAt: client.credentials.expiry_date ?? undefined };
  } catch (error) {
    throw credentialsError('Google Cloud', error, HINT);
  }
}

async function createClient(key: string, context: StoreContext): Promise<AuthClient> {
  const transporterOptions = {
    agent: (url: URL) => agentFor(url, context.env),
    timeout: readStallMs(context),
  };
  if (key === '') {
    // Without a project the library would look for one, also by running gcloud.
    const options = { scopes: SCOPE, projectId: 'unused', clientOptions: { transporterOptions } };
    return new GoogleAuth(options).getClient();
  }
  const account = parseJson('serviceAccountKeySecret', key);
  const text = (name: string): string => textOf(field(account, name));
  if (text('type') !== 'service_account') throw new Error("the key is not a service account's");
  return new JWT({
    email: text('client_email'),
    key: text('private_key'),
    keyId: text('private_key_id'),
    scopes: SCOPE,
    transporterOptions,
  });
}
