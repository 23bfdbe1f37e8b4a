import dns from 'node:dns/promises';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { dial } from '../../../src/net/dial.ts';
import { needsProgram, needsRoot, run, scratchFolder } from '../../support/process.ts';

const FAR_LINK = join(import.meta.dirname, '../../fixtures/far-link.py');
const source = (name) => JSON.stringify(join(import.meta.dirname, '../../../src/net', name));

const ASK_THREE_WAYS = `
  import { createServer } from 'node:http';
  import { Client } from ${source('client.ts')};
  import { configureLibraries } from ${source('libraries.ts')};
  import { readProxiesAndRoots } from ${source('settings.ts')};
  createServer((request, response) => response.end()).listen(80, '0.0.0.0');
  const [url, network] = [new URL('http://far.test'), readProxiesAndRoots(() => '')];
  const outcome = (asking) => asking.then(({ status }) => status, () => 'failed');
  const { get } = process.getBuiltinModule('node:http');
  const byNode = (options) => new Promise((resolve, reject) =>
    get(url, options, ({ statusCode }) => resolve({ status: statusCode })).on('error', reject));
  const plain = await outcome(byNode({ agent: false, autoSelectFamilyAttemptTimeout: 250 }));
  const ours = await outcome(new Client({ network }).send({ method: 'GET', url }));
  configureLibraries(network.roots);
  console.log(JSON.stringify({ plain, ours, library: await outcome(byNode({ agent: false })) }));
  process.exit();`;

test('an IPv4-only pod reaches a far host that has both families', async (t) => {
  needsRoot(t);
  needsProgram(t, 'python3');
  t.skip(!existsSync('/dev/net/tun'), 'needs TUN devices');
  const hosts = join(scratchFolder(t), 'hosts');
  writeFileSync(hosts, '2001:db8::2 far.test\n192.0.2.2 far.test\n');
  const apart = [
    'unshare',
    '--net',
    '--mount',
    'sh',
    '-c',
    'mount --bind "$0" /etc/hosts && exec "$@"',
    hosts,
  ];
  const node = [process.execPath, '--input-type=module', '-e', ASK_THREE_WAYS];
  const { stdout, stderr } = await run(t, [...apart, 'python3', FAR_LINK, ...node]);
  // Node's own way may still connect on a busy machine, whose timers are late.
  t.skip(stdout.includes('"plain":200'), 'the link was not far enough to show the fault');
  expect(stdout.trim(), stderr).toBe('{"plain":"failed","ours":200,"library":200}');
});

test("spreads connections over a host's addresses, and passes over one that refuses", async (t) => {
  const addresses = ['127.0.0.1', '127.0.0.2', '127.0.0.3'];
  let port = 0;
  for (const address of addresses) {
    const server = createServer((socket) => socket.resume()).listen(port, address);
    t.onTestFinished(() => void server.close());
    await once(server, 'listening');
    ({ port } = server.address());
  }
  const found = [...addresses, '127.0.0.4'].map((address) => ({ address, family: 4 }));
  const lookup = vi.spyOn(dns, 'lookup').mockResolvedValue(found);
  t.onTestFinished(() => lookup.mockRestore());
  const sockets = await Promise.all(
    Array.from({ length: 12 }, () => dial(new URL(`http://store.test:${port}`))),
  );
  const reached = Object.groupBy(sockets, ({ remoteAddress }) => remoteAddress);
  for (const socket of sockets) socket.destroy();
  expect(addresses.map((address) => reached[address]?.length >= 3)).toEqual([true, true, true]);
  expect(lookup).toHaveBeenCalledOnce();
});
