// git would send a password on after a redirect, and has its own rules for proxies and certificates.
// So it gets neither the password nor the network: it talks to this server, which uses our client.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { Client } from '../../net/client.ts';
import type { Reply } from '../../net/message.ts';
import { isSuccess, payloadOf } from '../../net/message.ts';
import { sendFollowing } from '../../net/redirects.ts';
import { HttpError, retryAfterMs } from '../../net/transient.ts';
import { basicAuthorization, parseHttpUrl, userOf } from '../../net/url.ts';

export interface Relay extends Disposable {
  /** git's settings that send every http and https URL here. */
  configuration: Record<string, string>;
  /** Why the latest request failed, which git can't know. Asking clears it. */
  takeFailure: () => unknown;
}

export interface Login {
  origin: string;
  authorization: string;
}

/** Where a repository's requests go, and with which credentials. */
interface Remote {
  base: string;
  authorization: string | string[] | undefined;
}

/** Other processes of the pod can reach the port, and must not get to use the password. */
const TOKEN_HEADER = 'x-relay-token';
const REQUEST_HEADER = /^(accept|accept-encoding|content-(type|encoding)|git-protocol|user-agent)$/;
/** What git adds to a repository's URL. */
const SERVICE = /\/(info\/refs(\?.*)?|git-upload-pack)$/;

export async function startRelay(client: Client, login: Login | undefined): Promise<Relay> {
  const token = randomUUID();
  const moved = new Map<string, Remote>();
  let failure: unknown;

  async function forward(request: IncomingMessage, signal: AbortSignal): Promise<Reply> {
    const target = String(request.url).replace(/^\/(https?)\//, '$1://');
    const named = target.replace(SERVICE, '');
    const { base, authorization } = moved.get(named) ?? remoteOf(named, login);
    const url = new URL(base + target.slice(named.length));
    const headers = Object.fromEntries(
      Object.entries({ ...request.headers, authorization }).flatMap(([name, value]) =>
        value && (name === 'authorization' || REQUEST_HEADER.test(name)) ? [[name, value]] : [],
      ),
    );
    const payload = request.method === 'POST' ? payloadOf(await buffer(request)) : undefined;
    const reply = await sendFollowing(
      client,
      { method: payload ? 'POST' : 'GET', url, headers, payload, signal },
      {
        onRedirect: (next) => {
          const remote = { base: next.url.href.replace(SERVICE, '') };
          moved.set(named, { ...remote, authorization: next.headers?.authorization });
        },
      },
    );
    if (!isSuccess(reply)) failure = refusal(reply, moved.get(named) ?? { base, authorization });
    return reply;
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.headers[TOKEN_HEADER] !== token) return void response.writeHead(403).end();
    const left = new AbortController();
    response.on('close', () => left.abort());
    failure = undefined;
    try {
      await passOn(await forward(request, left.signal), response);
    } catch (error) {
      if (!left.signal.aborted) failure = error;
      response.destroy();
    }
  }

  const server = createServer((request, response) => void answer(request, response));
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  const own = `http://127.0.0.1:${typeof address === 'object' && address?.port}`;
  return {
    configuration: {
      [`url.${own}/http/.insteadOf`]: 'http://',
      [`url.${own}/https/.insteadOf`]: 'https://',
      [`http.${own}/.extraHeader`]: `${TOKEN_HEADER}: ${token}`,
      [`http.${own}/.proxy`]: '',
    },
    takeFailure() {
      const taken = failure;
      failure = undefined;
      return taken;
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

function remoteOf(text: string, login: Login | undefined): Remote {
  const url = parseHttpUrl("a repository's address", text);
  const own = url.username + url.password ? basicAuthorization(...userOf(url)) : undefined;
  return {
    base: url.origin + url.pathname.replace(/\/$/, ''),
    authorization: url.origin === login?.origin ? login.authorization : own,
  };
}

function refusal(reply: Reply, { base, authorization }: Remote): HttpError {
  const { origin, pathname } = new URL(base);
  const hint = authorization
    ? ' (check usernameSecret and passwordSecret)'
    : " (it got no password: usernameSecret and passwordSecret go only to the repo's own server)";
  const isDenial = reply.status === 401 || reply.status === 403;
  const text = `${origin}${pathname} answered ${reply.status} ${reply.statusText}`;
  const delay = retryAfterMs(reply.header('retry-after'));
  return new HttpError(reply.status, text + (isDenial ? hint : ''), delay);
}

async function passOn(reply: Reply, response: ServerResponse): Promise<void> {
  for (const name of ['content-type', 'content-encoding']) {
    if (reply.header(name)) response.setHeader(name, reply.header(name));
  }
  response.writeHead(reply.status);
  // A chunk is valid only until the next is asked for.
  for await (const chunk of reply) await new Promise((sent) => response.write(chunk, sent));
  response.end();
}
