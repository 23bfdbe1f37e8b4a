import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import { backoffMs } from '../../base/retry.ts';
import type { ResourceStep } from './step.ts';
import { runTool } from './tool.ts';

const ATTEMPTS = 4;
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
  for (let attempt = 1; ; attempt++) {
    try {
      const { stdout, stderr } = await runTool('kubectl', args, { env, signal });
      for (const line of stderr.split('\n')) if (line !== '') log.warn(line, { from: 'kubectl' });
      return stdout;
    } catch (error) {
      const message = messageOf(error);
      if (attempt === ATTEMPTS || !(await isTransient(message, step.transientPattern))) {
        throw new Error(`no more retries ${message}`, { cause: error });
      }
      log.warn('kubectl failed, and will be run again', { error: message });
      await sleep(backoffMs(attempt + 2), undefined, { signal });
    }
  }
}

async function isTransient(message: string, pattern: string): Promise<boolean> {
  if (TRANSIENT.test(message)) return true;
  if (pattern === '') return false;
  const { RE2JS } = await import('re2js');
  try {
    return RE2JS.compile(pattern).test(message);
  } catch {
    // As in the controller, a pattern that is not valid matches nothing.
    return false;
  }
}
