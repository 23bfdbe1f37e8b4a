import { messageOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, parseJson, textOf } from '../base/json.ts';
import type { Reply, Request } from '../net/message.ts';
import { isSuccess, payloadOf } from '../net/message.ts';
import { TIMED_OUT } from '../net/network-error.ts';
import { sendFollowing } from '../net/redirects.ts';
import { HttpError, retryAfterMs } from '../net/transient.ts';
import type { Connection } from './connection.ts';

export type Method = 'GET' | 'POST' | 'PATCH' | 'DELETE';

/** With the default limit this makes 60 s, after which the server gives up itself. */
const MOST_PATIENCE = 4;
const QUOTA = /exceeded quota|Operation cannot be fulfilled on resourcequota/;

/** The server's refusal, in its own words. */
export class ApiError extends HttpError {
  override get isTransient(): boolean {
    return !isTooLarge(this) && (super.isTransient || QUOTA.test(this.message));
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** The API server's limit gives 413, and etcd's lower ones give 500. */
export function isTooLarge(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.status === 413 || /request is too large|message larger than max/.test(error.message);
}

/** Single requests, with no retry. A PATCH is a merge patch. */
export class Api {
  readonly connection: Connection;
  private readonly requestLimitMs: number;
  /** Grows while the server is slow: a large write may need longer each time that it is tried. */
  private patience = 1;

  constructor(connection: Connection, requestLimitMs: number) {
    this.connection = connection;
    this.requestLimitMs = requestLimitMs;
  }

  /** The path of a collection of Argo's in our namespace. */
  argoPath(plural: string): string {
    return `/apis/argoproj.io/v1alpha1/namespaces/${encodeURIComponent(this.connection.namespace)}/${plural}`;
  }

  /** The path of a collection of the core group in our namespace. */
  corePath(plural: string): string {
    return `/api/v1/namespaces/${encodeURIComponent(this.connection.namespace)}/${plural}`;
  }

  async request(method: Method, path: string, body?: object): Promise<Json> {
    return parseAnswer(await this.requestText(method, path, body));
  }

  async requestText(method: Method, path: string, body?: object): Promise<string> {
    const startedAt = performance.now();
    const payload = body && payloadOf(JSON.stringify(body));
    try {
      const limitMs = this.requestLimitMs * this.patience;
      const text = await (await this.open(method, path, { payload, limitMs })).text(Infinity);
      if (performance.now() - startedAt < this.requestLimitMs) this.patience = 1;
      return text;
    } catch (error) {
      if (messageOf(error).endsWith(TIMED_OUT))
        this.patience = Math.min(this.patience * 2, MOST_PATIENCE);
      throw error;
    }
  }

  /** A success whose body is still to be read. */
  async open(
    method: Method,
    path: string,
    request: Pick<Request, 'payload' | 'limitMs' | 'signal'>,
  ): Promise<Reply> {
    const { client, headers } = await this.connection.access();
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const reply = await sendFollowing(
      client,
      {
        ...request,
        method,
        url: new URL(this.connection.server + path),
        headers: { ...headers, accept: 'application/json', 'content-type': type },
      },
      { staysInOrigin: true },
    );
    if (isSuccess(reply)) return reply;
    throw refusal(reply, await reply.text());
  }
}

/** A success that is not JSON comes from something between us and the server, and may pass. */
export function parseAnswer(text: string, parse: (text: string) => unknown = JSON.parse): Json {
  try {
    return { value: parse(text), at: "the API server's answer" };
  } catch {
    throw new ApiError(
      502,
      "unexpected error when reading response body: the API server's answer is not JSON",
    );
  }
}

function refusal({ status, header }: Reply, body: string): ApiError {
  const fallback = `the API server answered ${status}: ${body.trim().slice(0, 200)}`;
  return new ApiError(status, statusMessage(body) || fallback, retryAfterMs(header('retry-after')));
}

function statusMessage(body: string): string {
  try {
    return textOf(field(parseJson('Status', body), 'message'));
  } catch {
    // A load balancer's error page.
    return '';
  }
}
