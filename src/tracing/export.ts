import { SpanKind, SpanStatusCode, TraceFlags } from '@opentelemetry/api';
import type { HrTime } from '@opentelemetry/api';
import type { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import type { Environment } from '../base/environment.ts';
import { quote } from '../base/errors.ts';
import { VERSION } from '../base/version.ts';
import { configureLibraries } from '../net/libraries.ts';
import { readProxiesAndRoots } from '../net/settings.ts';
import type { SpanRecord } from './record.ts';

type Exporter = Pick<OTLPTraceExporter, 'export'>;
type Span = Parameters<Exporter['export']>[0][number];

/** A collector that is down delays the pod's end by this much at most. */
const LIMIT_MS = 3000;

/** The exporters read their endpoint, headers and certificates from the standard OTEL_ variables. */
export async function exportSpans(spans: SpanRecord[], env: Environment): Promise<void> {
  configureLibraries(readProxiesAndRoots(env).roots);
  const exporter = await loadExporter(
    env('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL') || env('OTEL_EXPORTER_OTLP_PROTOCOL'),
  );
  const resource = resourceFromAttributes(resourceAttributes(env));
  await new Promise<void>((resolve, reject) => {
    setTimeout(() => reject(new Error(`no answer within ${LIMIT_MS / 1000} s`)), LIMIT_MS).unref();
    exporter.export(
      spans.map((span) => toSpan(span, resource)),
      ({ error }) => (error ? reject(error) : resolve()),
    );
  });
}

async function loadExporter(protocol: string): Promise<Exporter> {
  if (protocol === '' || protocol === 'grpc')
    return (await import('./grpc-exporter.ts')).createExporter();
  if (protocol.startsWith('http/')) return (await import('./http-exporter.ts')).createExporter();
  throw new Error(
    `OTEL_EXPORTER_OTLP_PROTOCOL: ${quote(protocol)} is neither grpc nor http/protobuf`,
  );
}

function resourceAttributes(env: Environment): Record<string, string> {
  const pairs = env('OTEL_RESOURCE_ATTRIBUTES')
    .split(',')
    .map((pair) => pair.split('=').map((part) => part.trim()));
  const given = pairs.flatMap(([key, value]) =>
    key && value ? [[key, decodeURIComponent(value)]] : [],
  );
  return { ...Object.fromEntries(given), 'service.name': env('OTEL_SERVICE_NAME') || 'argoexec' };
}

function toSpan(record: SpanRecord, resource: Span['resource']): Span {
  const context = {
    traceId: record.traceId,
    spanId: record.spanId,
    traceFlags: TraceFlags.SAMPLED,
  };
  const end = record.end || Date.now();
  return {
    name: record.name,
    kind: SpanKind.INTERNAL,
    spanContext: () => context,
    parentSpanContext: record.parentId ? { ...context, spanId: record.parentId } : undefined,
    startTime: toTime(record.start),
    endTime: toTime(end),
    duration: toTime(end - record.start),
    ended: true,
    status: { code: SpanStatusCode.UNSET },
    attributes: record.attributes,
    resource,
    instrumentationScope: { name: 'argoexec', version: VERSION },
    links: [],
    events: [],
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}

function toTime(ms: number): HrTime {
  return [Math.floor(ms / 1000), (ms % 1000) * 1e6];
}
