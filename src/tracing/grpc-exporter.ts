// The exporter would load this at its first call, within the collector's time.
// oxlint-disable-next-line no-unassigned-import
import '@grpc/grpc-js';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { configureLibraries } from '../net/libraries.ts';
import { parseProxy, proxyFor } from '../net/proxy.ts';
import type { Proxies } from '../net/settings.ts';
import { readProxiesAndRoots } from '../net/settings.ts';
import type { Send } from './otlp.ts';
import { traceEndpoint } from './record.ts';

/** The library reads its endpoint, headers and certificates from the process's variables. */
export const send: Send = (spans, env) => {
  const { roots, proxies } = readProxiesAndRoots(env);
  configureLibraries(roots);
  Object.assign(process.env, proxyVariables(traceEndpoint(env), proxies));
  return new Promise((resolve, reject) =>
    new OTLPTraceExporter().export(spans, ({ error }) => (error ? reject(error) : resolve())),
  );
};

/** Go's gRPC obeys HTTPS_PROXY and NO_PROXY, with or without TLS. The library has rules of its own. */
function proxyVariables(endpoint: string, proxies: Proxies): Record<string, string> {
  const url = URL.parse(endpoint.replace(/^(https?:\/\/)?/, 'https://'));
  const proxy = url && proxyFor(url, proxies);
  const grpc_proxy = proxy ? parseProxy(proxy).href : '';
  return { grpc_proxy, https_proxy: '', http_proxy: '', no_proxy: '' };
}
