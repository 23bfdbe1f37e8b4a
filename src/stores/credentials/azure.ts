import { createHttpHeaders } from '@azure/core-rest-pipeline';
import type { DefaultAzureCredentialOptions } from '@azure/identity';
import { DefaultAzureCredential } from '@azure/identity';
import { messageOf } from '../../base/errors.ts';
import type { StoreContext } from '../store.ts';
import { askForLibrary, flatHeaders, withLibrary } from './library.ts';
import type { Lease } from './renewable.ts';
import { createAsk, obtain } from './service.ts';

const SOURCE = {
  vendor: 'Azure',
  hint: 'set accountKeySecret, or give the pod a workload identity',
};
const SCOPE = 'https://storage.azure.com/.default';
/** Each source that the chain tried has a line in its error. These are for a developer's machine. */
const NOISE =
  /^ChainedTokenCredential|Visual Studio|VisualStudio|Azure (Developer )?CLI|PowerShell|Broker/i;

const TRANSPORT: DefaultAzureCredentialOptions = {
  retryOptions: { maxRetries: 0 },
  // Never used. Without it the library reads HTTPS_PROXY, and throws if that has no scheme.
  proxyOptions: { host: 'http://localhost', port: 1 },
  httpClient: {
    async sendRequest(request) {
      const answer = await askForLibrary({
        method: request.method,
        url: new URL(request.url),
        // Our client decodes nothing.
        headers: { ...request.headers.toJSON(), 'accept-encoding': 'identity' },
        body: request.body ? String(request.body) : undefined,
      });
      const headers = createHttpHeaders(flatHeaders(answer));
      return { request, status: answer.reply.status, headers, bodyAsText: answer.text };
    },
  },
};

/** A token from Azure's default chain. */
export function fetchAzureToken(context: StoreContext): Promise<Lease<string>> {
  return obtain(SOURCE, context, () => withLibrary(createAsk(context), askChain));
}

async function askChain(): Promise<Lease<string>> {
  try {
    const grant = await new DefaultAzureCredential({ ...TRANSPORT }).getToken(SCOPE);
    return { value: grant.token, expiresAt: grant.expiresOnTimestamp };
  } catch (cause) {
    const lines = messageOf(cause).split('\n');
    const refusal = lines.find((line) => line.includes('AADSTS'));
    throw new Error(refusal ?? lines.filter((line) => !NOISE.test(line)).join(' '), { cause });
  }
}
