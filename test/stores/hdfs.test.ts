import { expect, test } from 'vitest';
import { obstacleToHadoop, startHadoop } from '../support/hadoop/hadoop.ts';
import {
  chunksOf,
  downloadBytes,
  fetchBytes,
  fetchText,
  MIB,
  noise,
  put,
  shared,
  storePod,
  sumOf,
} from '../support/stores/context.ts';
import { freePort } from '../support/stores/servers.ts';

const IMPATIENT = { ARGOEXEC_STORE_RETRY_TIMEOUT: '0s' };
const simple = shared((t) =>
  startHadoop(t).startCluster({ nameNodes: 2, dataNodes: 3, 'dfs.replication': 2 }),
);

/** Its first NameNode is the standby. */
async function open(t, fields, pod = storePod(t)) {
  t.skip(obstacleToHadoop !== undefined, obstacleToHadoop);
  const hadoop = await simple();
  const hdfs = { addresses: hadoop.addresses, path: '/', hdfsUser: 'alice', ...fields };
  return { hadoop, store: await pod.open({ hdfs }) };
}

test.for([0, 1, 512, 126 * 512, MIB, 5.5 * MIB + 1])(
  "exchanges %i bytes with Hadoop's own client",
  async (size, t) => {
    const { hadoop, store } = await open(t);
    const bytes = noise(size);
    await put(store, `/ours/é ${size}`, bytes);
    await hadoop.write(`/theirs/${size}`, bytes);
    const copies = [
      await hadoop.read(`/ours/é ${size}`),
      await fetchBytes(store, `/ours/é ${size}`),
      await fetchBytes(store, `/theirs/${size}`),
      await downloadBytes(t, store, `/theirs/${size}`),
    ];
    expect(copies.map(sumOf)).toEqual(copies.map(() => sumOf(bytes)));
  },
);

test("writes as the user, with Argo's modes and the cluster's blocks and replication", async (t) => {
  const { hadoop, store } = await open(t);
  await store.write('/made/deep/file', chunksOf(noise(2 * MIB + 5)), { size: 10, isExact: false });
  expect([
    await hadoop.ask('list', '/made'),
    await hadoop.ask('list', '/made/deep'),
    await hadoop.ask('blocks', '/made/deep/file'),
  ]).toEqual(['deep alice rwxrwxrwx 0', 'file alice rw-r--r-- 2', `${MIB},${MIB},5`]);
});

test('replaces a file only with force, and only with a whole one', async (t) => {
  const { hadoop, store } = await open(t);
  const forcing = (await open(t, { force: true })).store;
  await put(store, '/force/file', 'first');
  await expect(put(store, '/force/file', 'second')).rejects.toThrow('file already exists');
  await put(forcing, '/force/file', 'third');
  async function* breaking() {
    yield noise(3 * MIB);
    throw new Error('the source broke');
  }
  await expect(
    forcing.write('/force/file', breaking(), { size: 0, isExact: false }),
  ).rejects.toThrow('the source broke');
  expect([await fetchText(store, '/force/file'), await hadoop.ask('list', '/force')]).toEqual([
    'third',
    'file alice rw-r--r-- 2',
  ]);
});

test('leaves nothing when it is told to stop', async (t) => {
  const pod = storePod(t);
  const { hadoop, store } = await open(t, {}, pod);
  async function* stopping() {
    yield noise(3 * MIB);
    pod.stop.abort(new Error('stopped'));
    yield noise(MIB);
  }
  await expect(
    store.write('/stopped/file', stopping(), { size: 0, isExact: false }),
  ).rejects.toThrow('stopped');
  expect(await hadoop.ask('list', '/stopped')).toBe('');
});

test('tells an absent file from what it may not or cannot do', async (t) => {
  const { hadoop, store } = await open(t);
  await hadoop.write('/owned/file', 'text');
  expect(await store.stat('/owned/absent')).toBeUndefined();
  await expect(put(store, '/owned/new', '')).rejects.toThrow('Permission denied: user=alice');
  await expect(store.stat('/owned')).rejects.toThrow('it is a folder');
  await expect(store.stat('owned/file')).rejects.toThrow('must be absolute');
  await expect(store.remove('/owned/file')).rejects.toThrow('no way to delete');
  await expect(Array.fromAsync(store.list('/owned'))).rejects.toThrow('no way to list');
});

test('refuses an erasure-coded file, and writes a plain one beside it', async (t) => {
  const { hadoop, store } = await open(t);
  await hadoop.ask('erasure-code', '/coded');
  await hadoop.write('/coded/theirs', 'text');
  await expect(fetchText(store, '/coded/theirs')).rejects.toThrow('is erasure-coded');
  await put(store, '/coded/ours', 'text');
  expect(await fetchText(store, '/coded/ours')).toBe('text');
});

test('reads another copy of a damaged block, and fails if all are damaged', async (t) => {
  const { hadoop } = await open(t);
  const bytes = noise(MIB);
  await hadoop.write('/damaged', bytes);
  await hadoop.ask('damage', '/damaged', 1);
  // The NameNode gives the copies in a random order.
  for (let round = 0; round < 8; round++) {
    expect(sumOf(await fetchBytes((await open(t)).store, '/damaged'))).toBe(sumOf(bytes));
  }
  await hadoop.ask('damage', '/damaged', 2);
  await expect(fetchBytes((await open(t)).store, '/damaged')).rejects.toThrow(
    "doesn't match its checksum",
  );
});

test('goes on through a fail-over and the loss of a DataNode', async (t) => {
  const { hadoop, store } = await open(t);
  const bytes = noise(12 * MIB);
  async function* eventful() {
    yield bytes.subarray(0, 3 * MIB);
    await hadoop.ask('fail-over');
    yield bytes.subarray(3 * MIB, 5 * MIB);
    await hadoop.ask('stop-datanode');
    yield bytes.subarray(5 * MIB);
  }
  await store.write('/eventful', eventful(), { size: bytes.length, isExact: true });
  const copies = [
    await hadoop.read('/eventful'),
    await downloadBytes(t, (await open(t)).store, '/eventful'),
  ];
  expect(copies.map(sumOf)).toEqual([bytes, bytes].map(sumOf));
});

test.for([
  [
    { addresses: ['one:8020,two:8020'] },
    'hdfs.addresses: "one:8020,two:8020" is not one HOST:PORT',
  ],
  [{ hdfsUser: '' }, 'needs hdfsUser, krbCCacheSecret or krbKeytabSecret'],
  [
    { krbKeytabSecret: { name: 'a', key: 'b' }, krbRealm: 'R' },
    'also needs krbServicePrincipalName, krbConfigConfigMap, krbUsername',
  ],
  [{}, 'connect: connection refused'],
])('explains %j', async ([fields, message], t) => {
  const hdfs = {
    addresses: [` hdfs://127.0.0.1:${await freePort()}/`],
    path: '/a',
    hdfsUser: 'alice',
    ...fields,
  };
  await expect(storePod(t, IMPATIENT).open({ hdfs })).rejects.toThrow(message);
});

test('tells when a file was written', async (t) => {
  const { store } = await open(t);
  await put(store, '/tmp/dated', 'x');
  expect(Math.abs(Date.now() - (await store.stat('/tmp/dated')).modifiedMs)).toBeLessThan(600_000);
});
