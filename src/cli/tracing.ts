import { messageOf } from '../base/errors.ts';
import {
  leaveSpan,
  openSpan,
  readTraceParent,
  takeSpans,
  workflowAttributes,
} from '../tracing/record.ts';
import { startRecording } from '../tracing/span.ts';
import type { Context } from './context.ts';

const EXPORTERS = ['wait', 'supervisor', 'resource', 'data'];

/** Starts to record a command's spans. Gives what to call at its end, which never throws. */
export function traceCommand(command: string, { env, paths, log }: Context): () => Promise<void> {
  const parent = readTraceParent(env);
  if (parent === undefined) return async () => {};
  // The others run under a span that the shim or the emissary records.
  const own =
    command === 'wait' ? openSpan('runWaitContainer', parent, workflowAttributes(env)) : undefined;
  const spans = startRecording(own ?? parent);
  if (own) spans.push(own);

  return async () => {
    if (!EXPORTERS.includes(command)) return spans.forEach((span) => leaveSpan(paths, span));
    try {
      const { exportSpans } = await import('../tracing/export.ts');
      await exportSpans([...spans, ...takeSpans(paths)], env, log);
    } catch (error) {
      log.warn('failed to export the trace', { error: messageOf(error) });
    }
  };
}
