import { fromIni } from '@aws-sdk/credential-provider-ini';
import { HttpResponse } from '@smithy/core/protocols';
import type { HttpRequest } from '@smithy/core/protocols';
import type { AwsKeys } from '../s3/signer.ts';
import { askForLibrary, flatHeaders, withLibrary } from './library.ts';
import type { Ask } from './service.ts';

export { parseKnownFiles } from '@smithy/core/config';

/** A profile that signs in by SSO or by `aws login`, or runs a `credential_process`. */
export function fromLibrary(
  profile: string,
  files: { filepath: string; configFilepath: string },
  ask: Ask,
): Promise<AwsKeys> {
  const clientConfig = { requestHandler: { handle }, maxAttempts: 1 };
  return withLibrary(ask, fromIni({ profile, ...files, clientConfig }));
}

async function handle(request: HttpRequest): Promise<{ response: HttpResponse }> {
  const { method, protocol, hostname, port, path, query, headers, body } = request;
  const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}`);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  const text = body ? Buffer.from(body).toString() : undefined;
  const answer = await askForLibrary({ method, url, headers, body: text });
  const parts = { statusCode: answer.reply.status, headers: flatHeaders(answer) };
  return { response: new HttpResponse({ ...parts, body: Buffer.from(answer.text) }) };
}
