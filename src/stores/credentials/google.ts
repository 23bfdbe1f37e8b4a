import { sign } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { quote } from '../../base/errors.ts';
import { readTextOrEmpty } from '../../base/files.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, parseJson, textOf } from '../../base/json.ts';
import { basicAuthorization, parseHttpUrl } from '../../net/url.ts';
import type { Selector } from '../location-types.ts';
import { readSecret } from '../secrets.ts';
import { settingsOf } from '../settings.ts';
import type { StoreContext } from '../store.ts';
import type { Headers } from '../wire.ts';
import { parseUrl } from '../wire.ts';
import { grantOf, readNamedFile } from './answers.ts';
import { leaseOf, postForm } from './oauth2.ts';
import type { Lease } from './renewable.ts';
import { Renewable } from './renewable.ts';
import type { Ask } from './service.ts';
import { createAsk, obtain, PROBE_MS } from './service.ts';

interface GoogleSettings {
  /** Application Default Credentials. Empty if there is no such file. */
  file: string;
  metadataHost: string;
  quotaProject: string;
}

const SOURCE = {
  vendor: 'Google Cloud',
  hint: 'set serviceAccountKeySecret, or give the pod a Workload Identity',
};
const SCOPE_ROOT = 'https://www.googleapis.com/auth/';
const KEY_SCOPES = [`${SCOPE_ROOT}devstorage.read_write`];
/** Upstream's, without a key. Only the second allows impersonation. */
const DEFAULT_SCOPES = [`${SCOPE_ROOT}devstorage.full_control`, `${SCOPE_ROOT}cloud-platform`];
const TOKEN_URL = 'https://oauth2.googleapis.com/token';

/** A request's headers, from a service account's key or else from Application Default Credentials. */
export function googleCredentials(keySecret: Selector, context: StoreContext): Renewable<Headers> {
  const mounted = (): string => readSecret(context.paths, keySecret).trim();
  if (mounted() === '' && settingsOf(context).gcsEmulator !== '') {
    return new Renewable(() => ({ value: {} }));
  }
  const settings = readGoogleSettings(context.env);
  const ask = createAsk(context);
  return new Renewable(() => obtain(SOURCE, context, () => fetchHeaders(mounted(), settings, ask)));
}

function readGoogleSettings(env: Environment): GoogleSettings {
  const home = env('APPDATA') || join(env('HOME') || '/', '.config');
  const folder = env('CLOUDSDK_CONFIG') || join(home, 'gcloud');
  const usual = join(folder, 'application_default_credentials.json');
  return {
    file: env('GOOGLE_APPLICATION_CREDENTIALS') || (existsSync(usual) ? usual : ''),
    metadataHost: env('GCE_METADATA_HOST') || env('GCE_METADATA_IP'),
    quotaProject: env('GOOGLE_CLOUD_QUOTA_PROJECT'),
  };
}

async function fetchHeaders(
  key: string,
  settings: GoogleSettings,
  ask: Ask,
): Promise<Lease<Headers>> {
  const file = key ? readKey(key) : readDefaultFile(settings);
  const { value, expiresAt } = await (file
    ? fromFile(file, key ? KEY_SCOPES : DEFAULT_SCOPES, ask)
    : fromMetadata(settings.metadataHost, ask));
  const project = settings.quotaProject || (file && textOf(field(file, 'quota_project_id')));
  const billing = project && { 'x-goog-user-project': project };
  return { value: { authorization: value, ...billing }, expiresAt };
}

/** Other kinds of file can name a program to run or a file to send, which a workflow must not choose. */
function readKey(text: string): Json {
  const key = parseJson('serviceAccountKeySecret', text);
  if (textOf(field(key, 'type')) === 'service_account') return key;
  throw new Error("the key is not a service account's");
}

function readDefaultFile({ file }: GoogleSettings): Json | undefined {
  if (file === '') return undefined;
  return parseJson(file, readNamedFile('GOOGLE_APPLICATION_CREDENTIALS', file));
}

async function fromFile(file: Json, scopes: string[], ask: Ask): Promise<Lease<string>> {
  const text = (name: string): string => textOf(field(file, name));
  const urlOf = (name: string): URL => parseHttpUrl(field(file, name).at, text(name) || TOKEN_URL);
  const refresh = { grant_type: 'refresh_token', refresh_token: text('refresh_token') };
  const client = { client_id: text('client_id'), client_secret: text('client_secret') };
  switch (text('type')) {
    case 'service_account': {
      const grant_type = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
      const form = { grant_type, assertion: assertionOf(text, scopes) };
      return leaseOf(await postForm(ask, urlOf('token_uri'), form));
    }
    case 'authorized_user':
      return leaseOf(await postForm(ask, urlOf('token_uri'), { ...refresh, ...client }));
    case 'external_account_authorized_user': {
      const authorization = basicAuthorization(client.client_id, client.client_secret);
      return leaseOf(await postForm(ask, urlOf('token_url'), refresh, { authorization }));
    }
    case 'impersonated_service_account':
      return impersonate(file, scopes, ask);
    case 'external_account':
      return (await import('./google-federation.ts')).federate(file, scopes, ask);
    default:
      throw new Error(`${file.at}: ${quote(text('type'))} is not a known type of credentials`);
  }
}

/** Google's library would ignore the key's `token_uri`. */
function assertionOf(text: (name: string) => string, scopes: string[]): string {
  // Google refuses a token from the future, and the node's clock may be ahead.
  const iat = Math.floor(Date.now() / 1000) - 10;
  const aud = text('audience') || text('token_uri') || TOKEN_URL;
  const signed = [
    { alg: 'RS256', typ: 'JWT', kid: text('private_key_id') || undefined },
    { iss: text('client_email'), scope: scopes.join(' '), aud, iat, exp: iat + 3600 },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  try {
    return `${signed}.${sign('sha256', Buffer.from(signed), text('private_key')).toString('base64url')}`;
  } catch (cause) {
    throw new Error("the service account's private_key is not a key in PEM form", { cause });
  }
}

async function impersonate(file: Json, scope: string[], ask: Ask): Promise<Lease<string>> {
  const target = field(file, 'service_account_impersonation_url');
  const url = parseHttpUrl(target.at, textOf(target));
  const source = await fromFile(field(file, 'source_credentials'), DEFAULT_SCOPES, ask);
  const delegates = itemsOf(field(file, 'delegates')).map(textOf);
  const answer = await ask({
    method: 'POST',
    url,
    headers: { authorization: source.value, 'content-type': 'application/json' },
    body: JSON.stringify({ scope, delegates, lifetime: '3600s' }),
  });
  const grant = grantOf(answer, 'accessToken');
  const expiresAt = Date.parse(grant('expireTime')) || undefined;
  return { value: `Bearer ${grant('accessToken')}`, expiresAt };
}

/** Google's library would send this through the proxy. */
async function fromMetadata(host: string, ask: Ask): Promise<Lease<string>> {
  const url = parseUrl('GCE_METADATA_HOST', host || '169.254.169.254', 'http');
  url.pathname = '/computeMetadata/v1/instance/service-accounts/default/token';
  url.searchParams.set('scopes', DEFAULT_SCOPES.join(','));
  const isThere = host || readTextOrEmpty('/sys/class/dmi/id/product_name').startsWith('Google');
  const headers = { 'metadata-flavor': 'Google' };
  const probeMs = isThere ? undefined : PROBE_MS;
  return leaseOf(await ask({ method: 'GET', url, headers, isDirect: true, probeMs }));
}
