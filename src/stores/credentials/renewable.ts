import { retry } from '../../base/retry.ts';
import { StoreError } from '../store-error.ts';

export interface Lease<T> {
  value: T;
  /** As `Date.now()` counts. Without it the value is fetched anew each minute. */
  expiresAt?: number | undefined;
}

/** For a refusal that a renewal under way, or a service that is starting, may soon end. */
export const BRIEF_RETRY_MS = 10_000;
const EXPIRED = /^(ExpiredToken|SecurityTokenExpired|TokenRefreshRequired)/;
const UNDATED_LIFE_MS = 60_000;
const RENEWAL_PAUSE_MS = 10_000;
const LONGEST_MARGIN_MS = 5 * 60_000;

/** Credentials that are fetched once for all callers, and again before they expire. */
export class Renewable<T> {
  private readonly fetch: () => Lease<T> | Promise<Lease<T>>;
  private readonly lack: string;
  private pending: Promise<T> | undefined;
  private held: { value: T; renewAt: number; expiresAt: number } | undefined;

  /** `lack` names a secret that the user left out. It leads the message of a refusal. */
  constructor(fetch: () => Lease<T> | Promise<Lease<T>>, lack = '') {
    this.lack = lack;
    this.fetch = fetch;
  }

  async get(): Promise<T> {
    if (this.held && Date.now() < this.held.renewAt) return this.held.value;
    this.pending ??= this.renew().finally(() => (this.pending = undefined));
    return this.pending;
  }

  /** Runs `use`. A source may give expired credentials for a moment, so that refusal is retried. */
  use<R>(use: (value: T) => Promise<R>): Promise<R> {
    const patienceMs = (error: unknown): number =>
      error instanceof StoreError && EXPIRED.test(error.code) ? BRIEF_RETRY_MS : 0;
    return retry({ patienceMs }, () => this.useOrRenew(use)).catch((error: unknown) => {
      throw error instanceof StoreError && error.isDenial ? this.withLack(error) : error;
    });
  }

  private withLack(error: unknown): unknown {
    if (this.lack !== '' && error instanceof Error && !error.message.startsWith(this.lack))
      error.message = `${this.lack}: ${error.message}`;
    return error;
  }

  /** Runs `use` once more if it was refused and there are other credentials by now. */
  private async useOrRenew<R>(use: (value: T) => Promise<R>): Promise<R> {
    const value = await this.get();
    try {
      return await use(value);
    } catch (error) {
      if (!(error instanceof StoreError && error.isDenial)) throw error;
      if (this.held?.value === value) this.held = undefined;
      const fresh = await this.get();
      if (JSON.stringify(fresh) === JSON.stringify(value)) throw error;
      return use(fresh);
    }
  }

  private async renew(): Promise<T> {
    try {
      const { value, expiresAt } = await this.fetch();
      const now = Date.now();
      const renewAt =
        expiresAt === undefined
          ? now + UNDATED_LIFE_MS
          : expiresAt - Math.min((expiresAt - now) / 2, LONGEST_MARGIN_MS);
      this.held = { value, renewAt, expiresAt: expiresAt ?? Infinity };
      return value;
    } catch (error) {
      // The margin is there for a token service that is down for a while.
      if (!this.held || Date.now() >= this.held.expiresAt) throw this.withLack(error);
      this.held.renewAt = Math.min(Date.now() + RENEWAL_PAUSE_MS, this.held.expiresAt);
      return this.held.value;
    }
  }
}
