import type { OAuth2, Selector } from '../location-types.ts';
import { basicAuthorization } from '../../net/url.ts';
import { readSecret } from '../secrets.ts';
import type { StoreContext } from '../store.ts';
import { parseUrl } from '../wire.ts';
import { grantOf } from './answers.ts';
import type { Lease } from './renewable.ts';
import { Renewable } from './renewable.ts';
import type { Answer, Ask } from './service.ts';
import { createAsk, FORM_TYPE, obtain } from './service.ts';

const SOURCE = { vendor: 'OAuth2', hint: 'check auth.oauth2' };

/** Authorization headers from the client credentials grant. */
export function oauth2Credentials(settings: OAuth2, context: StoreContext): Renewable<string> {
  const ask = createAsk(context);
  const secret = (selector: Selector): string => readSecret(context.paths, selector).trim();
  const grant = async (): Promise<Lease<string>> => {
    const url = parseUrl('tokenURLSecret', secret(settings.tokenURLSecret));
    const [id, password] = [secret(settings.clientIDSecret), secret(settings.clientSecretSecret)];
    const form = formOf(settings);
    const authorization = basicAuthorization(encodeURIComponent(id), encodeURIComponent(password));
    const answer = await postForm(ask, url, form, { authorization });
    if (answer.reply.status < 400) return leaseOf(answer);
    // Some servers want the client's secret in the form instead.
    form.set('client_id', id);
    form.set('client_secret', password);
    return leaseOf(await postForm(ask, url, form));
  };
  return new Renewable(() => obtain(SOURCE, context, grant));
}

function formOf({ endpointParams, scopes }: OAuth2): URLSearchParams {
  const form = new URLSearchParams();
  for (const { key, value } of endpointParams) form.append(key, value);
  if (!form.has('grant_type')) form.set('grant_type', 'client_credentials');
  if (scopes.length > 0) form.set('scope', scopes.join(' '));
  return form;
}

export function postForm(
  ask: Ask,
  url: URL,
  form: URLSearchParams | Record<string, string>,
  more: Record<string, string> = {},
): Promise<Answer> {
  const headers = { 'content-type': FORM_TYPE, accept: 'application/json', ...more };
  return ask({ method: 'POST', url, headers, body: new URLSearchParams(form).toString() });
}

/** The Authorization header that a token endpoint's answer stands for. */
export function leaseOf(answer: Answer): Lease<string> {
  const grant = grantOf(answer, 'access_token');
  const type = grant('token_type').replace(/^(bearer)?$/i, 'Bearer');
  const seconds = Number(grant('expires_in'));
  const expiresAt = seconds > 0 ? Date.now() + seconds * 1000 : Infinity;
  return { value: `${type} ${grant('access_token')}`, expiresAt };
}
