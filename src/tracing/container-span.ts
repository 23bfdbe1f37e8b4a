import type { Environment } from '../base/environment.ts';
import type { Paths } from '../pod/paths.ts';
import type { SpanRecord } from './record.ts';
import {
  hasTraceEndpoint,
  isPodTraced,
  isSpanWaiting,
  leaveSpan,
  openSpan,
  readTraceParent,
  traceParentOf,
  workflowAttributes,
} from './record.ts';

/** The span of a container that only records times. It does nothing if tracing is off. */
export class ContainerSpan {
  private readonly paths: Paths;
  private readonly span: SpanRecord | undefined;

  constructor(name: string, env: Environment, paths: Paths) {
    const parent = hasTraceEndpoint(env) || isPodTraced(paths) ? readTraceParent(env) : undefined;
    this.paths = paths;
    this.span = parent === undefined ? undefined : openSpan(name, parent, workflowAttributes(env));
    // Left open at first, since a sidecar outlives the export, and a killed container never closes it.
    if (this.span !== undefined) leaveSpan(paths, this.span);
  }

  /** The TRACEPARENT for programs that this container starts. Empty if tracing is off. */
  traceParent(): string {
    return this.span === undefined ? '' : traceParentOf(this.span);
  }

  /** Records a child span that began at `start` and ends now. */
  recordChild(name: string, start: number): void {
    const span = this.span;
    if (span === undefined) return;
    const child = openSpan(name, { traceId: span.traceId, spanId: span.spanId }, {});
    leaveSpan(this.paths, endedNow(child, start));
  }

  close(): void {
    const span = this.span;
    if (span === undefined || !isSpanWaiting(this.paths, span.spanId)) return;
    leaveSpan(this.paths, endedNow(span, span.start));
  }
}

function endedNow(span: SpanRecord, start: number): SpanRecord {
  return { ...span, start, end: Date.now() };
}
