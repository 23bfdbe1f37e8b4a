import { spawn } from 'node:child_process';
import { NetworkError, TIMED_OUT } from '../../net/network-error.ts';

/** In git's and ssh's words, and in Go's, for the controller's OnTransientError. HTTP's are the relay's. */
const OUTAGES: [RegExp, string][] = [
  [/Connection refused/, 'connect: connection refused'],
  [/timed out|Timeout, server/i, TIMED_OUT],
  [/Could not resolve hostname|unable to look up/, 'lookup: no such host'],
  [/No route to host|Network is unreachable/, 'connect: no route to host'],
  [
    /Connection (reset|closed)|closed by remote host|early EOF|unexpected disconnect|Broken pipe/i,
    'read: connection reset by peer',
  ],
];
const HINTS: [RegExp, string][] = [
  [/Host key verification failed/, "add the host's key to the file that SSH_KNOWN_HOSTS names"],
  [/Permission denied \(/, 'check sshPrivateKeySecret, which must hold a key with no passphrase'],
  [/transport '.*' not allowed/, "a submodule's URL must be an http, https, ssh or git address"],
];
const KEPT_OUTPUT = 4000;

export interface Invocation {
  cwd: string;
  env: Record<string, string>;
  input: string | undefined;
}

/** Gives git's output, or throws what it said. */
export function runGit(
  args: string[],
  { cwd, env, input }: Invocation,
  signal: AbortSignal,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn('git', args, { cwd, env, signal });
    let [output, errors] = ['', ''];
    child.stdin.on('error', () => {}).end(input);
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
    child.stderr
      .setEncoding('utf8')
      .on('data', (text: string) => (errors = (errors + text).slice(-KEPT_OUTPUT)));
    child.on('error', (cause) => {
      const { aborted, reason } = signal;
      reject(aborted ? reason : new Error(`failed to start git: ${cause.message}`, { cause }));
    });
    child.on('close', (code, killer) => {
      if (code === 0) resolve(output);
      else reject(failure(errors.trim() || `git ended with ${killer ?? `exit code ${code}`}`));
    });
  });
}

/** A URL that git knows by the relay's address is also given its own again. */
export function withoutPassword(text: string): string {
  return text
    .replace(/http:\/\/127\.0\.0\.1:\d+\/(https?)\//g, '$1://')
    .replace(/(https?:\/\/)[^/\s]*@/gi, '$1');
}

function failure(errors: string): Error {
  const lines = withoutPassword(errors).split(/[\r\n]+/);
  const noise = /^(Cloning into|Please make sure|and the repository exists|hint:|@|Submodule )/;
  const text = [...new Set(lines)].filter((line) => !noise.test(line)).join(' ');
  const hint = HINTS.find(([pattern]) => pattern.test(text))?.[1];
  if (hint) return new Error(`${text} (${hint})`);
  const outage = OUTAGES.find(([pattern]) => pattern.test(text))?.[1];
  return outage ? new NetworkError(`${text} (${outage})`, true, undefined) : new Error(text);
}
