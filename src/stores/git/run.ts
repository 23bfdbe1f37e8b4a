import { spawn } from 'node:child_process';
import { NetworkError, TIMED_OUT } from '../../net/network-error.ts';

/** In git's, curl's and ssh's words, and in Go's, for the controller's OnTransientError. */
const OUTAGES: [RegExp, string][] = [
  [/Connection refused|Couldn't connect to server/i, 'connect: connection refused'],
  [/timed out|Operation too slow|Timeout, server/i, TIMED_OUT],
  [/Could not resolve (host|proxy)/, 'lookup: no such host'],
  [/No route to host|Network is unreachable/, 'connect: no route to host'],
  [/returned error: (408|429|50[0234])|HTTP (429|50[0234])/, 'the server is unavailable'],
  [
    /Connection (reset|closed)|closed by remote host|early EOF|unexpected disconnect|Empty reply|transfer closed|non-properly terminated|Broken pipe/i,
    'read: connection reset by peer',
  ],
];
const HINTS: [RegExp, string][] = [
  [/Host key verification failed/, "add the host's key to the file that SSH_KNOWN_HOSTS names"],
  [/Permission denied \(/, 'check sshPrivateKeySecret, which must hold a key with no passphrase'],
  [/could not read Username|Authentication failed/, 'check usernameSecret and passwordSecret'],
  [/certificate/, "name the server's CA in SSL_CERT_FILE"],
];
const KEPT_OUTPUT = 4000;

export interface Invocation {
  cwd: string;
  env: Record<string, string>;
  signal: AbortSignal;
}

/** Gives git's output, or throws what it said. */
export function runGit(args: string[], invocation: Invocation, input = ''): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn('git', args, invocation);
    let [output, errors] = ['', ''];
    child.stdin.on('error', () => {}).end(input);
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
    child.stderr
      .setEncoding('utf8')
      .on('data', (text: string) => (errors = (errors + text).slice(-KEPT_OUTPUT)));
    child.on('error', (cause) => {
      const { aborted, reason } = invocation.signal;
      reject(aborted ? reason : new Error(`failed to start git: ${cause.message}`, { cause }));
    });
    child.on('close', (code, signal) => {
      if (code === 0) resolve(output);
      else reject(failure(errors.trim() || `git ended with ${signal ?? `exit code ${code}`}`));
    });
  });
}

export function withoutPassword(text: string): string {
  return text.replace(/(https?:\/\/)[^/\s]*@/gi, '$1');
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
