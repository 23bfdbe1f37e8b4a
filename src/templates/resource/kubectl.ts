import { messageOf } from '../../base/errors.ts';
import { retry } from '../../base/retry.ts';
import type { ResourceStep } from './step.ts';
import { runTool } from './tool.ts';

/** A local patch that changes nothing makes kubectl print a file's object without asking the server. */
export const LOCAL_COPY = ['patch', '--local', '--type=merge', '--patch={}', '-f'];

const ATTEMPTS = 5;
/** How kubectl words a failure of the network, of the API server or of etcd that may pass. */
const TRANSIENT = new RegExp(
  [
    'connection refused|was refused - did you specify|connection reset by peer|connection timed out',
    'i/o timeout|TLS handshake timeout|no such host|no route to host|unexpected EOF|": EOF',
    'http2: (client connection lost|server sent GOAWAY)|error when reading response body',
    'etcdserver: (leader changed|request timed out|too many requests)',
    'Error from server \\((TooManyRequests|ServiceUnavailable|Timeout|ServerTimeout)\\)',
    'the server is currently unable to handle the request|did not complete within requested timeout',
    'exceeded quota|cannot be fulfilled on resourcequota|resource quota evaluation timed out',
  ].join('|'),
);

/** Runs kubectl against the cluster, and gives its output. */
export async function kubectl(step: ResourceStep, args: string[]): Promise<string> {
  const { env, signal, log } = step;
  const matchesPattern = await compilePattern(step.transientPattern);
  let attempts = 0;
  const patienceMs = (error: unknown): number => {
    const isTransient = TRANSIENT.test(messageOf(error)) || matchesPattern(messageOf(error));
    return isTransient && ++attempts < ATTEMPTS ? Infinity : 0;
  };
  const onRetry = (error: unknown): void =>
    log.warn('kubectl failed, and will be run again', { error: messageOf(error) });
  try {
    const { stdout, stderr } = await retry({ patienceMs, onRetry, signal }, () =>
      runTool('kubectl', args, { env, signal }),
    );
    for (const line of stderr.split('\n')) if (line !== '') log.warn(line, { from: 'kubectl' });
    return stdout;
  } catch (cause) {
    throw new Error(`no more retries ${messageOf(cause)}`, { cause });
  }
}

async function compilePattern(pattern: string): Promise<(message: string) => boolean> {
  if (pattern === '') return () => false;
  const { RE2JS } = await import('re2js');
  try {
    const compiled = RE2JS.compile(pattern);
    return (message) => compiled.test(message);
  } catch {
    // As in the controller, a pattern that is not valid matches nothing.
    return () => false;
  }
}
