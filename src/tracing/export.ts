import { SpanKind, SpanStatusCode, TraceFlags } from '@opentelemetry/api';
import type { HrTime } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import type { Environment } from '../base/environment.ts';
import { quote } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { VERSION } from '../base/version.ts';
import type { Send, Span } from './otlp.ts';
import { parsePairs } from './otlp.ts';
import type { SpanRecord } from './record.ts';

/** A collector that is down delays the pod's end by this much at most. */
const LIMIT_MS = 3000;

/** Sends to the collector that the standard OTEL_ variables name. */
export async function exportSpans(
  records: SpanRecord[],
  env: Environment,
  log: Log,
): Promise<void> {
  const send = await loadSender(
    env('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL') || env('OTEL_EXPORTER_OTLP_PROTOCOL'),
  );
  const resource = resourceFromAttributes(resourceAttributes(env));
  const spans = records.map((record) => toSpan(record, resource));
  await new Promise<void>((resolve, reject) => {
    setTimeout(() => reject(new Error(`no answer within ${LIMIT_MS / 1000} s`)), LIMIT_MS).unref();
    send(spans, env, log).then(resolve, reject);
  });
}

async function loadSender(protocol: string): Promise<Send> {
  if (protocol === '' || protocol === 'grpc') return (await import('./grpc-exporter.ts')).send;
  if (protocol.startsWith('http/')) return (await import('./http-exporter.ts')).send;
  throw new Error(
    `OTEL_EXPORTER_OTLP_PROTOCOL: ${quote(protocol)} is neither grpc nor http/protobuf`,
  );
}

function resourceAttributes(env: Environment): Record<string, string> {
  const given = Object.fromEntries(parsePairs(env('OTEL_RESOURCE_ATTRIBUTES')));
  return { ...given, 'service.name': env('OTEL_SERVICE_NAME') || 'argoexec' };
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
