import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Client } from '../../src/net/client.ts';
import { readNetworkSettings } from '../../src/net/settings.ts';
import { listen } from './listen.ts';
import { scratchFolder } from './process.ts';

/** A client in a pod with these variables. `lines` has all that it logs. */
export function clientWith(variables = {}, more = {}) {
  const lines = [];
  const note = (message, fields) => lines.push({ message, ...fields });
  const network = readNetworkSettings((name) => variables[name] ?? '');
  const client = new Client({ network, log: { debug: note, warn: note }, ...more });
  const get = async (url, request) =>
    (await client.send({ method: 'GET', url: new URL(url), ...request })).text();
  return { client, lines, get };
}

/** Answers each connection with exactly these bytes. */
export async function serveBytes(t, bytes) {
  const server = createServer((socket) =>
    socket.on('error', () => {}).once('data', () => socket.end(bytes)),
  );
  return `http://127.0.0.1:${await listen(t, server)}`;
}

/** A root, an intermediate and a leaf, each with its `file` and its `pem`. `tls` is for the server. */
export function certificateChain(t, names = 'IP:127.0.0.1,DNS:localhost') {
  const folder = scratchFolder(t);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  const issue = (name, issuer, ...extensions) => {
    const words = [
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes',
      `-subj /CN=${name} -keyout ${name}.key -out ${name}.crt`,
      ...(issuer ? [`-CA ${issuer}.crt -CAkey ${issuer}.key`] : []),
      ...extensions.map((extension) => `-addext ${extension}`),
    ];
    execFileSync('openssl', words.join(' ').split(' '), { cwd: folder, stdio: 'ignore' });
    return { file: join(folder, `${name}.crt`), pem: read(`${name}.crt`) };
  };
  const root = issue('root');
  const intermediate = issue('intermediate', 'root');
  const leaf = issue(
    'leaf',
    'intermediate',
    'basicConstraints=CA:FALSE',
    `subjectAltName=${names}`,
  );
  const tls = { key: read('leaf.key'), cert: leaf.pem + intermediate.pem };
  return { root, intermediate, leaf, tls };
}
