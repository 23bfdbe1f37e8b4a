import { Writable } from 'node:stream';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { Exec } from '@kubernetes/client-node/dist/exec.js';
import { messageOf } from '../base/errors.ts';
import { ApiError } from '../kube/api.ts';
import type { Connection } from '../kube/connection.ts';

export interface ExecTarget {
  pod: string;
  container: string;
}

const LIMIT_MS = 45_000;
const OUTPUT_LIMIT = 4096;

/** Runs a command in a container, with no shell, and gives its output. Throws unless it exits with 0. */
export async function exec(
  connection: Connection,
  { pod, container }: ExecTarget,
  command: string[],
): Promise<string> {
  const [stdout, stderr] = [new Collector(), new Collector()];
  const ended = Promise.withResolvers<void>();
  const timer = setTimeout(
    () => ended.reject(new Error(`no answer in ${LIMIT_MS / 1000}s`)),
    LIMIT_MS,
  );
  const opening = new Exec(configOf(connection)).exec(
    encodeURIComponent(connection.namespace),
    pod,
    container,
    command,
    stdout,
    stderr,
    null,
    false,
    ({ status, message }) => {
      if (status === 'Success') ended.resolve();
      else ended.reject(new Error(stderr.text.trim().split('\n').at(-1) || message));
    },
  );
  opening.then(
    (socket) => socket.on('close', () => ended.reject(new Error('the connection was closed'))),
    (event: unknown) => ended.reject(refusalOf(event)),
  );
  try {
    await ended.promise;
    return stdout.text;
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new Error(`failed to exec in ${container}: ${messageOf(error)}`, { cause: error });
  } finally {
    clearTimeout(timer);
    opening.then((socket) => socket.terminate()).catch(() => {});
  }
}

/** The connection knows of token files and impersonated groups, which a KubeConfig doesn't. */
function configOf({ server, requestOptions }: Connection): KubeConfig {
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'chosen', server, skipTLSVerify: false },
    { name: 'chosen' },
  );
  config.applyToHTTPSOptions = async (options) =>
    void Object.assign(options, await requestOptions());
  return config;
}

/** The library rejects with an event, and drops the server's own words. */
function refusalOf(event: unknown): Error {
  const hasMessage = typeof event === 'object' && event !== null && 'message' in event;
  const message = String(hasMessage ? event.message : event);
  if (!message.endsWith(': 403')) return new Error(message);
  return new ApiError(403, 'exec is forbidden: it needs get and create on pods/exec');
}

class Collector extends Writable {
  text = '';

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.text = (this.text + chunk.toString()).slice(-OUTPUT_LIMIT);
    done();
  }
}
