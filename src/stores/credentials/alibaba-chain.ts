import { DefaultCredentialsProvider } from '@alicloud/credentials';
import transport from '@alicloud/credentials/dist/src/providers/http.js';
import { messageOf } from '../../base/errors.ts';
import type { StoreContext } from '../store.ts';
import { askForLibrary, flatHeaders, withLibrary } from './library.ts';
import type { Lease } from './renewable.ts';
import { createAsk, FORM_TYPE, obtain } from './service.ts';

export interface AlibabaKeys {
  accessKeyId: string;
  accessKeySecret: string;
  securityToken: string;
}

const SOURCE = {
  vendor: 'Alibaba Cloud',
  hint: 'set accessKeySecret and secretKeySecret, or give the pod a RAM role',
};

/** Keeps its keys, and renews them before they expire. */
let provenChain: DefaultCredentialsProvider | undefined;

// The library has no setting for its transport.
Object.assign(transport, { doRequest });

/** Keys from Alibaba's default chain. */
export function fetchAlibabaKeys(context: StoreContext): Promise<Lease<AlibabaKeys>> {
  return obtain(SOURCE, context, () => withLibrary(createAsk(context), askChain));
}

async function askChain(): Promise<Lease<AlibabaKeys>> {
  // A chain that has failed would ask only its last source from then on.
  const chain = provenChain ?? DefaultCredentialsProvider.builder().build();
  try {
    const value = await chain.getCredentials();
    provenChain = chain;
    return { value };
  } catch (cause) {
    // It quotes an answer that it can't use, keys and all.
    throw new Error(messageOf(cause).replace(/(result|parse failed|unmarshal fail):.*/s, '$1'), {
      cause,
    });
  }
}

async function doRequest(request: transport.Request): Promise<transport.Response> {
  const body = new URLSearchParams(request.bodyForm).toString() || undefined;
  const answer = await askForLibrary({
    method: request.method,
    url: new URL(request.toRequestURL()),
    headers: { ...(body && { 'Content-Type': FORM_TYPE }), ...request.headers },
    body,
  });
  const { status } = answer.reply;
  return { statusCode: status, headers: flatHeaders(answer), body: Buffer.from(answer.text) };
}
