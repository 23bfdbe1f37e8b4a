import type { Environment } from '../base/environment.ts';
import type { Paths } from '../pod/paths.ts';
import { ContainerSpan } from './container-span.ts';

/** Opens a container's span, and makes it the parent for every program that this one starts. */
export function beginSpan(name: string, env: Environment, paths: Paths): ContainerSpan {
  const span = new ContainerSpan(name, env, paths);
  if (span.traceParent() !== '') process.env['TRACEPARENT'] = span.traceParent();
  return span;
}
