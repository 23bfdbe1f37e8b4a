import { request as httpRequest } from 'node:http';
import type { Agent, ClientRequest } from 'node:http';
import { messageOf } from '../base/errors.ts';
import type { Fields, Log } from '../base/log.ts';
import { VERSION } from '../base/version.ts';
import { poolFor } from './agents.ts';
import { Exchange } from './exchange.ts';
import { HEADER_BYTES, mendAnswer } from './lenient.ts';
import type { Reply, Request } from './message.ts';
import { isUnreachable, networkError, TIMED_OUT } from './network-error.ts';
import { isSocks, parseProxy, proxyFor, proxyHeaders } from './proxy.ts';
import type { NetworkSettings } from './settings.ts';
import { DEFAULT_STALL_MS } from './settings.ts';
import type { TlsSettings } from './trust.ts';
import { basicAuthorization, userOf } from './url.ts';
import { wireFields } from './wire-log.ts';

export type { Body, Payload, Reply, Request } from './message.ts';

export interface ClientSettings {
  network: NetworkSettings;
  log: Log | undefined;
  /** Ends every request. */
  signal?: AbortSignal | undefined;
  tls?: TlsSettings | undefined;
  /** How long a connection may be silent, unless `network` says. */
  stallMs?: number | undefined;
  /** In place of the proxy that `network` chooses. Empty for none. */
  proxy?: string | undefined;
  /** The proxy is only for a server that can't be reached without it. */
  prefersDirect?: boolean | undefined;
  /** For a server that is known to keep to the protocol, such as the API server. */
  isStrict?: boolean | undefined;
}

const MOST_STALL_FACTOR = 4;

/** Streamed requests that may take any time while bytes move. Nothing is retried, followed or decoded. */
export class Client {
  readonly settings: ClientSettings;
  /** Origins that were not reached without the proxy. */
  private readonly behindProxy = new Set<string>();
  /** Grows after a time-out, so that a server that is always slow is heard in the end. */
  private stallFactor = 1;

  constructor(settings: ClientSettings) {
    this.settings = settings;
  }

  async send(request: Request): Promise<Reply> {
    const { url } = request;
    const proxy = this.proxyFor(url);
    const triesDirect = proxy && this.settings.prefersDirect && !this.behindProxy.has(url.origin);
    if (!triesDirect) return this.sendVia(proxy, request);
    return this.sendVia(undefined, request).catch(async (error: unknown) => {
      if (!isUnreachable(error)) throw error;
      const reply = await this.sendVia(proxy, request);
      this.behindProxy.add(url.origin);
      return reply;
    });
  }

  /** For a library that makes its own requests to `url`, such as a WebSocket's. */
  agentFor(url: URL): Agent {
    const { network, tls = {} } = this.settings;
    return poolFor(url, { proxy: this.proxyFor(url), tls, roots: network.roots });
  }

  private proxyFor(url: URL): URL | undefined {
    const address = this.settings.proxy ?? proxyFor(url, this.settings.network.proxies);
    return address === '' ? undefined : parseProxy(address);
  }

  private async sendVia(proxy: URL | undefined, request: Request): Promise<Reply> {
    const { network } = this.settings;
    const log = this.settings.log?.hidesDebug ? undefined : this.settings.log;
    const { method, url, path = url.pathname + url.search } = request;
    const signal = request.isCleanUp ? undefined : (request.signal ?? this.settings.signal);
    signal?.throwIfAborted();
    const outgoing = this.open(proxy, request, path);
    const target = url.origin + path;
    const via = proxy && { proxy: proxy.host };
    log?.debug('HTTP request', { ...wireFields(method, target, outgoing.getHeaders()), ...via });
    const startedAt = performance.now();
    const endFields = (headers: object): Fields => ({
      ms: (performance.now() - startedAt).toFixed(),
      ...wireFields(method, target, headers),
    });
    const { stallFactor } = this;
    const stallMs = (network.stallMs ?? this.settings.stallMs ?? DEFAULT_STALL_MS) * stallFactor;
    try {
      const reply = await new Exchange(outgoing, { ...request, signal }, stallMs).run();
      log?.debug('HTTP answer', { status: String(reply.status), ...endFields(reply.headers()) });
      return reply;
    } catch (error) {
      if (messageOf(error).endsWith(TIMED_OUT))
        this.stallFactor = Math.min(stallFactor * 2, MOST_STALL_FACTOR);
      log?.debug('HTTP failure', { error: messageOf(error), ...endFields({}) });
      throw error;
    }
  }

  private open(proxy: URL | undefined, request: Request, path: string): ClientRequest {
    const { method, url, headers, payload } = request;
    const { network, tls = {}, isStrict } = this.settings;
    const { roots } = network;
    // An HTTP proxy takes a plain request itself. All else goes through a tunnel.
    const relay = proxy && !isSocks(proxy) && url.protocol === 'http:' ? proxy : undefined;
    try {
      const outgoing = httpRequest({
        method,
        protocol: (relay ?? url).protocol,
        agent: relay
          ? poolFor(relay, { proxy: undefined, tls: {}, roots })
          : poolFor(url, { proxy, tls, roots }),
        path: relay ? url.origin + path : path,
        headers: {
          Host: url.host,
          'User-Agent': `argoexec-ts/v${VERSION}`,
          ...(url.username + url.password && { Authorization: basicAuthorization(...userOf(url)) }),
          ...(relay && proxyHeaders(relay)),
          ...headers,
          ...(payload && { 'Content-Length': payload.size }),
        },
        maxHeaderSize: HEADER_BYTES,
        // Go takes bare line feeds, folded lines, and a length beside chunks.
        insecureHTTPParser: !isStrict,
      });
      outgoing.maxHeadersCount = 0;
      if (!isStrict) mendAnswer(outgoing);
      return outgoing;
    } catch (error) {
      throw networkError(method, url, error);
    }
  }
}
