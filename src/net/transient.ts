import { NetworkError } from './network-error.ts';

/** Whether the same request might succeed later. */
export function isTransient(error: unknown): boolean {
  return (error instanceof NetworkError || error instanceof HttpError) && error.isTransient;
}

/** A server's refusal. A protocol's own subclass adds what its codes say. */
export class HttpError extends Error {
  readonly status: number;
  readonly retryAfterMs: number;

  constructor(status: number, message: string, retryAfter = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfter;
  }

  get isTransient(): boolean {
    // 501 is "not implemented" and 507 "no space left".
    if (this.status >= 500) return this.status !== 501 && this.status !== 507;
    return this.status === 408 || this.status === 429;
  }
}

/** The delay of a Retry-After header, given in seconds or as a date. 0 if there is none. */
export function retryAfterMs(header: string): number {
  const delay = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return delay > 0 ? delay : 0;
}
