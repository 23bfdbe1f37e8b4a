import type { Json } from '../../base/json.ts';
import { field, itemsOf, parseJson, scalarTextOf, textOf } from '../../base/json.ts';
import type { Client, Reply } from '../../net/client.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Lease } from '../renewable.ts';
import { readSecret } from '../secrets.ts';
import { credentialsError, isSuccess, refusal } from '../store-error.ts';
import type { Headers } from '../wire.ts';
import { basicAuthorization, parseUrl, textContent } from '../wire.ts';

const FORM = 'application/x-www-form-urlencoded';

/** An Authorization header from the client credentials grant. */
export async function fetchOAuth2(
  json: Json,
  client: Client,
  paths: Paths,
): Promise<Lease<string>> {
  const secret = (name: string): string => readSecret(paths, field(json, name)).trim();
  const url = parseUrl(field(json, 'tokenURLSecret').at, secret('tokenURLSecret'));
  const [id, password] = [secret('clientIDSecret'), secret('clientSecretSecret')];
  const form = readForm(json);
  const post = (extra: Headers): Promise<Reply> => {
    const headers = { 'content-type': FORM, accept: 'application/json', ...extra };
    return client.send({ method: 'POST', url, headers, payload: textContent(form.toString()) });
  };
  try {
    const authorization = basicAuthorization(encodeURIComponent(id), encodeURIComponent(password));
    let reply = await post({ authorization });
    // Some servers want the client's secret in the form instead.
    if (reply.status >= 400 && reply.status < 500) {
      reply.discard();
      form.set('client_id', id);
      form.set('client_secret', password);
      reply = await post({});
    }
    return readToken(reply, await reply.text());
  } catch (error) {
    throw credentialsError('OAuth2', error, 'check auth.oauth2');
  }
}

function readForm(json: Json): URLSearchParams {
  const form = new URLSearchParams();
  for (const pair of itemsOf(field(json, 'endpointParams'))) {
    form.append(textOf(field(pair, 'key')), textOf(field(pair, 'value')));
  }
  if (!form.has('grant_type')) form.set('grant_type', 'client_credentials');
  const scopes = itemsOf(field(json, 'scopes')).map(textOf);
  if (scopes.length > 0) form.set('scope', scopes.join(' '));
  return form;
}

function readToken(reply: Reply, body: string): Lease<string> {
  const answer = body.trimStart().startsWith('{')
    ? parseJson('the answer', body)
    : { value: Object.fromEntries(new URLSearchParams(body)), at: 'the answer' };
  const text = (name: string): string => scalarTextOf(field(answer, name));
  if (!isSuccess(reply) || text('access_token') === '') {
    throw refusal(reply, '', text('error') || 'the answer has no token');
  }
  const type = text('token_type').replace(/^(bearer)?$/i, 'Bearer');
  const seconds = Number(text('expires_in'));
  const expiresAt = seconds > 0 ? Date.now() + seconds * 1000 : Infinity;
  return { value: `${type} ${text('access_token')}`, expiresAt };
}
