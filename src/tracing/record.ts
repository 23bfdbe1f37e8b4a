// Spans as plain records. Containers that can't export leave theirs as files, one each, for one that can.
import type { Environment } from '../base/environment.ts';
import { field, keysOf, numberOf, parseJson, textOf } from '../base/json.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';

export interface SpanRecord {
  name: string;
  traceId: string;
  spanId: string;
  /** Empty if the controller sent no trace context. */
  parentId: string;
  /** In milliseconds since 1970. */
  start: number;
  /** 0 while the span is open. */
  end: number;
  attributes: Record<string, string>;
}

export interface TraceParent {
  traceId: string;
  spanId: string;
}

export function hasTraceEndpoint(env: Environment): boolean {
  return traceEndpoint(env) !== '';
}

export function traceEndpoint(env: Environment): string {
  const own = env('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT');
  return own === '' ? env('OTEL_EXPORTER_OTLP_ENDPOINT') : own;
}

/** The W3C context in TRACEPARENT, or a new trace. Undefined if the controller chose not to sample. */
export function readTraceParent(env: Environment): TraceParent | undefined {
  const parts = env('TRACEPARENT').split('-');
  const traceId = parts[1] ?? '';
  const spanId = parts[2] ?? '';
  if (traceId.length !== 32 || spanId.length !== 16) return { traceId: randomHex(32), spanId: '' };
  return (parts[3] ?? '') === '00' ? undefined : { traceId, spanId };
}

export function openSpan(
  name: string,
  parent: TraceParent,
  attributes: Record<string, string>,
): SpanRecord {
  const spanId = randomHex(16);
  return {
    name,
    traceId: parent.traceId,
    spanId,
    parentId: parent.spanId,
    start: Date.now(),
    end: 0,
    attributes,
  };
}

export function traceParentOf(span: SpanRecord): string {
  return `00-${span.traceId}-${span.spanId}-01`;
}

/** The controller names the workflow in TRACESTATE, as `workflow=NAMESPACE/NAME`. */
export function workflowAttributes(env: Environment): Record<string, string> {
  const entry =
    env('TRACESTATE')
      .split(',')
      .find((item) => item.startsWith('workflow=')) ?? '';
  const parts = entry.slice('workflow='.length).split('/');
  return { name: env('ARGO_WORKFLOW_NAME'), namespace: parts[0] ?? '' };
}

/** Never throws: a trace must not fail a step. */
export function leaveSpan(paths: Paths, span: SpanRecord): void {
  try {
    sharedVolume(paths).makeFolder(spansFolder(paths));
    sharedVolume(paths).publish(
      spanFile(paths, span.spanId),
      Buffer.from(JSON.stringify(span)),
      0o644,
    );
  } catch {
    // The trace has a gap.
  }
}

/** Whether `init` found tracing to be on. The operator's `executor.env` doesn't reach users' containers. */
export function isPodTraced(paths: Paths): boolean {
  return sharedVolume(paths).has(spansFolder(paths));
}

export function isSpanWaiting(paths: Paths, spanId: string): boolean {
  return sharedVolume(paths).has(spanFile(paths, spanId));
}

/** Removes the files, so that no span is exported twice. */
export function takeSpans(paths: Paths): SpanRecord[] {
  const spans: SpanRecord[] = [];
  const shared = sharedVolume(paths);
  for (const name of shared.list(spansFolder(paths))) {
    if (!name.endsWith('.json')) continue;
    const file = `${spansFolder(paths)}/${name}`;
    const text = shared.text(file);
    shared.remove(file);
    if (text !== '') spans.push(parseSpan(file, text));
  }
  return spans;
}

function parseSpan(file: string, text: string): SpanRecord {
  const json = parseJson(file, text);
  const attributes: Record<string, string> = {};
  const stored = field(json, 'attributes');
  for (const key of keysOf(stored)) attributes[key] = textOf(field(stored, key));
  return {
    name: textOf(field(json, 'name')),
    traceId: textOf(field(json, 'traceId')),
    spanId: textOf(field(json, 'spanId')),
    parentId: textOf(field(json, 'parentId')),
    start: numberOf(field(json, 'start')),
    end: numberOf(field(json, 'end')),
    attributes,
  };
}

function spansFolder(paths: Paths): string {
  return `${paths.shared}/spans`;
}

function spanFile(paths: Paths, spanId: string): string {
  return `${spansFolder(paths)}/${spanId}.json`;
}

function randomHex(length: number): string {
  let text = '';
  while (text.length < length) text += '0123456789abcdef'.charAt(Math.floor(Math.random() * 16));
  return text;
}
