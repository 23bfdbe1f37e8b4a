import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { requirePackages } from '../../scripts/build/tools.ts';
import { obstacleToHadoop, startHadoop } from '../support/hadoop/hadoop.ts';
import { fetchBytes, MIB, noise, put, shared, storePod, sumOf } from '../support/stores/context.ts';
import { freePort } from '../support/stores/servers.ts';

vi.mock('../../src/osspecific/assets.ts', () => ({
  embeddedFile: (name) =>
    readFileSync(`node_modules/koffi/build/koffi/linux_${process.arch}/${name}`),
}));

const IMPATIENT = { ARGOEXEC_STORE_RETRY_TIMEOUT: '0s' };

const realm = shared(async (t) => {
  requirePackages(['libgssapi-krb5-2', 'krb5-user']);
  const hadoop = startHadoop(t);
  const start = (protection, more) =>
    hadoop.startCluster({
      'hadoop.rpc.protection': protection,
      'dfs.data.transfer.protection': protection,
      ...more,
    });
  const port = await hadoop.ask('kerberos');
  return { folder: hadoop.folder, port, start, plain: await start('authentication') };
});

/** As people save it: indented, with a byte order mark, CRLF, and a folder that only their own machine has. */
const configuration = (port) =>
  [
    '\ufeff[libdefaults]',
    'udp_preference_limit = 1',
    'default_realm = EXAMPLE.COM',
    'includedir /absent/',
    '[realms]',
    'EXAMPLE.COM = {',
    `kdc = 127.0.0.1:${port}`,
    '}',
  ].join('\r\n  ');

async function logIn(t, clusterOf, fields, kdcPort) {
  t.skip(obstacleToHadoop !== undefined, obstacleToHadoop);
  const { folder, port } = await realm();
  const hadoop = await clusterOf(await realm());
  const pod = storePod(t, IMPATIENT);
  pod.context.readConfigMap = async () => configuration(kdcPort ?? port);
  const hdfs = {
    addresses: hadoop.addresses,
    path: '/',
    krbKeytabSecret: pod.secret('keytab', readFileSync(join(folder, 'alice.keytab'))),
    krbUsername: 'alice',
    krbRealm: 'EXAMPLE.COM',
    krbConfigConfigMap: { name: 'kerberos', key: 'krb5.conf' },
    krbServicePrincipalName: 'nn/_HOST',
    dataTransferProtection: 'authentication',
    ...(await fields?.(pod)),
  };
  return { hadoop, store: await pod.open({ hdfs }) };
}
const plain = (all) => all.plain;
const AES = {
  'dfs.encrypt.data.transfer': true,
  'dfs.encrypt.data.transfer.cipher.suites': 'AES/CTR/NoPadding',
};

test.for([
  ['authentication', plain, 'authentication'],
  ['integrity', ({ start }) => start('integrity'), 'integrity'],
  ['privacy', ({ start }) => start('privacy'), 'privacy'],
  ['AES, which the cluster demands', ({ start }) => start('privacy', AES), ''],
])('saves and loads under %s', async ([, clusterOf, dataTransferProtection], t) => {
  const { hadoop, store } = await logIn(t, clusterOf, () => ({ dataTransferProtection }));
  const bytes = noise(1.5 * MIB);
  await put(store, '/secure/file', bytes);
  expect(
    [await hadoop.read('/secure/file'), await fetchBytes(store, '/secure/file')].map(sumOf),
  ).toEqual([bytes, bytes].map(sumOf));
  expect(await hadoop.ask('list', '/secure')).toBe('file alice rw-r--r-- 1');
});

test('logs in with a cache of tickets', async (t) => {
  const { hadoop, store } = await logIn(t, plain, async (pod) => {
    const { folder, port } = await realm();
    const [KRB5_CONFIG, cache] = [join(folder, 'own.conf'), join(folder, 'cache')];
    writeFileSync(KRB5_CONFIG, configuration(port).replace(/\ufeff|includedir.*/g, ''));
    execFileSync('kinit', ['-kt', join(folder, 'alice.keytab'), '-c', cache, 'alice@EXAMPLE.COM'], {
      env: { ...process.env, KRB5_CONFIG },
    });
    const krbCCacheSecret = pod.secret('cache', readFileSync(cache));
    return {
      krbKeytabSecret: undefined,
      krbUsername: '',
      krbCCacheSecret,
      krbServicePrincipalName: 'nn/localhost@EXAMPLE.COM',
    };
  });
  await put(store, '/cached/file', 'text');
  expect(await hadoop.ask('list', '/cached')).toBe('file alice rw-r--r-- 1');
});

test.for([
  [{ krbUsername: 'bob' }, /failed to log in to nn\/localhost with Kerberos: .*bob@EXAMPLE.COM/],
  [
    { krbServicePrincipalName: 'other/_HOST' },
    /failed to log in to other\/localhost .*not found in Kerberos database/,
  ],
  [{ krbKeytabSecret: undefined, hdfsUser: 'alice' }, 'SIMPLE authentication is not enabled'],
  [
    { dataTransferProtection: 'privacy' },
    'dataTransferProtection is privacy, but a DataNode offers only auth',
  ],
  [{ dataTransferProtection: '' }, 'set dataTransferProtection'],
])('explains %j', async ([fields, message], t) => {
  const saving = logIn(t, plain, () => fields).then(({ store }) => put(store, '/refused', 'text'));
  await expect(saving).rejects.toThrow(message);
});

test('takes a KDC that is down for an outage', async (t) => {
  await expect(logIn(t, plain, undefined, await freePort())).rejects.toMatchObject({
    message: expect.stringContaining('Cannot contact any KDC'),
    isTransient: true,
  });
});
