import type { RequestOptions } from 'node:https';
import { messageOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, parseJson, textOf } from '../base/json.ts';
import { VERSION } from '../base/version.ts';
import type { Answer } from '../net/exchange.ts';
import { exchange, retryAfterMs } from '../net/exchange.ts';
import { TIMED_OUT } from '../net/network-error.ts';
import type { Connection } from './connection.ts';

export type Method = 'GET' | 'POST' | 'PATCH' | 'DELETE';

/** With the default limit this makes 60 s, after which the server gives up itself. */
const MOST_PATIENCE = 4;

export const USER_AGENT = `argoexec-ts/v${VERSION}`;

/** The server's refusal, in its own words. */
export class ApiError extends Error {
  readonly status: number;
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfter = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfter;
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
    const url = new URL(this.connection.server + path);
    const options = await this.requestOptions(method);
    const answer = await this.exchangePatiently(url, options, body && JSON.stringify(body));
    if (answer.status < 200 || answer.status > 299) throw refusal(answer);
    return answer.body;
  }

  async requestOptions(method: Method): Promise<RequestOptions> {
    const options = await this.connection.requestOptions();
    const headers = {
      ...options.headers,
      accept: 'application/json',
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'user-agent': USER_AGENT,
    };
    return { ...options, method, headers };
  }

  private async exchangePatiently(
    url: URL,
    options: RequestOptions,
    body: string | undefined,
  ): Promise<Answer> {
    const startedAt = performance.now();
    try {
      const answer = await exchange(url, options, body, this.requestLimitMs * this.patience);
      if (performance.now() - startedAt < this.requestLimitMs) this.patience = 1;
      return answer;
    } catch (error) {
      if (messageOf(error).endsWith(TIMED_OUT))
        this.patience = Math.min(this.patience * 2, MOST_PATIENCE);
      throw error;
    }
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

export function refusal({ status, headers, body }: Answer): ApiError {
  const fallback = `the API server answered ${status}: ${body.trim().slice(0, 200)}`;
  return new ApiError(
    status,
    statusMessage(body) || fallback,
    retryAfterMs(headers['retry-after']),
  );
}

function statusMessage(body: string): string {
  try {
    return textOf(field(parseJson('Status', body), 'message'));
  } catch {
    // A load balancer's error page.
    return '';
  }
}
