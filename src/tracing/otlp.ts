import { unescape } from 'node:querystring';
import type { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { Environment } from '../base/environment.ts';
import type { Log } from '../base/log.ts';

export type Span = Parameters<typeof ProtobufTraceSerializer.serializeRequest>[0][number];

/** One protocol's way to the collector. */
export type Send = (spans: Span[], env: Environment, log: Log) => Promise<void>;

/** OpenTelemetry's lists, such as `a=1,b=x%20y`. A value may hold a `=`, as base64 does. */
export function parsePairs(text: string): [key: string, value: string][] {
  return text.split(',').flatMap((pair) => {
    const [key, value] = pair.split(/=(.*)/s).map((part) => part.trim());
    return key && value ? [[key, unescape(value)]] : [];
  });
}
