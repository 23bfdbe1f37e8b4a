import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { memberKey } from '../../../src/stores/keys.ts';
import { eventually } from '../process.ts';
import {
  chunksOf,
  downloadBytes,
  EARLY_PARTS,
  fetchBytes,
  fetchText,
  keysUnder,
  loadBytes,
  MIB,
  noise,
  put,
  storePod,
  sumOf,
} from './context.ts';
import { faultProxy, first, PAGE } from './proxy.ts';

const ODD_NAMES = [
  'a b+c',
  'é日本😀',
  '100%25',
  'q?x=1&y#z',
  `<a>"'&amp;`,
  "(!*')~=,;:@$",
  ' lead',
  'semi;colon[1]',
];

export const isData = ({ method, url }) =>
  method === 'GET' && (!url.includes('/storage/v1/') || url.includes('alt=media'));
export const carriesBytes = ({ headers }) => headers['content-length'] > MIB;

/**
 * What every store must do. `server()` gives the port of one, and `artifactFor(pod, port)` a
 * location in it. `openUploads(key)` counts unfinished uploads, where the store can tell.
 * `smallPages` is a fault that cuts listings short, where that breaks no signature.
 * `isChecked` is false for a store with no checksums,
 * and `checksParts` for one that finds damage only in the whole. Keys start with `root`.
 */
export function storeSuite({
  server,
  artifactFor,
  hasFolders = true,
  partSize,
  isChecked = true,
  checksParts = true,
  hasOnlyHints = false,
  hasRealFolders = false,
  root = '',
  canAppend = true,
  smallPages,
  openUploads,
  obstacle,
}) {
  const LARGE = noise(2 * partSize + 5);

  async function setUp(t, env) {
    t.skip(obstacle !== undefined, obstacle);
    const proxy = await faultProxy(t, await server());
    const pod = storePod(t, { ...EARLY_PARTS, ...env });
    const opened = await pod.open(artifactFor(pod, proxy.port));
    // On Azure an object that will grow goes in parts as soon as it can, which keeps these tests small.
    const write = (key, source, size, options) =>
      opened.write(key, source, size, { ...options, willGrow: true });
    return { proxy, pod, store: { ...opened, write }, key: root + randomUUID() };
  }

  test('a probe makes and harms no object, and meets the refusal that a write would', async (t) => {
    const { store, proxy, key } = await setUp(t);
    await put(store, key, 'old');
    const canTell = await store.probe(key);
    expect([await store.probe(`${key}-new`), await fetchText(store, key)]).toEqual([
      hasFolders,
      'old',
    ]);
    expect(await store.stat(`${key}-new`)).toBeUndefined();
    if (hasFolders) expect(await keysUnder(store, key)).toEqual([key]);
    if (openUploads) expect(await openUploads(key)).toBe(0);
    proxy.fault = () => ({ status: 403 });
    if (canTell) await expect(store.probe(key)).rejects.toThrow('403');
  });

  test.for([0, 1, partSize, 2 * partSize, LARGE.length])('gives back %i bytes', async (size, t) => {
    const { store, key } = await setUp(t);
    const bytes = LARGE.subarray(0, size);
    await put(store, key, bytes);
    expect(await store.stat(key)).toMatchObject({ key, size });
    expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(bytes));
    let counted = 0;
    const file = await downloadBytes(t, store, key, (count) => (counted += count));
    expect([sumOf(file), counted]).toEqual([sumOf(bytes), size]);
  });

  test('stores a stream that is far larger than its estimate', async (t) => {
    const { store, key } = await setUp(t);
    await store.write(key, chunksOf(LARGE), { size: 10, isExact: false });
    expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(LARGE));
  });

  test('takes keys that need escaping', async (t) => {
    const { store, key } = await setUp(t);
    const keys = ODD_NAMES.map((name) => `${key}/${name}`);
    for (const each of keys) await put(store, each, each);
    for (const each of keys) expect(await fetchText(store, each)).toBe(each);
    if (hasFolders) expect(await keysUnder(store, `${key}/`)).toEqual(keys.sort());
  });

  test('has no object for a missing key', async (t) => {
    const { store, key } = await setUp(t);
    expect(await store.stat(key)).toBeUndefined();
  });

  if (hasFolders) {
    test('lists more than a page, and only under the prefix', async (t) => {
      const { store, key, proxy } = await setUp(t);
      const keys = Array.from({ length: smallPages ? 5 : 1001 }, (_, index) => `${key}/${index}`);
      await Promise.all([...keys, `${key}-beside`].map((each) => put(store, each, 'x')));
      if (smallPages) proxy.fault = smallPages;
      proxy.seen.length = 0;
      expect(await keysUnder(store, `${key}/`)).toEqual(keys.sort());
      expect(proxy.seen.length).toBeGreaterThan(1);
    });

    test('tells when an object was written', async (t) => {
      const { store, key } = await setUp(t);
      await put(store, `${key}/a`, 'x');
      const [listed] = await Array.fromAsync(store.members(key));
      for (const { modifiedMs } of [listed, await store.stat(`${key}/a`)])
        expect(Math.abs(Date.now() - modifiedMs)).toBeLessThan(600_000);
    });

    test("keeps the owner's mark on a small object, a large one and a marker", async (t) => {
      const { store, key } = await setUp(t);
      const objects = { small: 'x', large: LARGE.subarray(0, partSize + 1), 'empty/': '' };
      // There a marker becomes a folder, which has no metadata.
      if (hasRealFolders) delete objects['empty/'];
      for (const [name, bytes] of Object.entries(objects)) {
        await put(store, `${key}/${name}`, bytes, { owner: 'a1' });
        expect(await store.stat(`${key}/${name}`)).toMatchObject({ owner: 'a1' });
      }
    });

    test('keeps an empty folder as a marker', async (t) => {
      const { store, key } = await setUp(t);
      await put(store, `${key}/empty/`, '');
      await put(store, `${key}/file`, 'x');
      const names = async (folder) =>
        (await Array.fromAsync(store.members(folder), ({ name }) => name)).sort();
      expect(await names(key)).toEqual(['empty/', 'file']);
      expect(await names(`${key}/empty`)).toEqual(['']);
      await store.remove(`${key}/empty/`);
      expect(await names(key)).toEqual(['file']);
    });

    test('finds a folder under any spelling of its key, and none at "/"', async (t) => {
      const { store, key } = await setUp(t);
      await put(store, memberKey(`${key}//a/./b`, 'alpha'), 'x');
      for (const folder of [`${key}/a/b`, `./${key}//a/b/`]) {
        expect(await Array.fromAsync(store.members(folder))).toMatchObject([{ name: 'alpha' }]);
      }
      expect(await Array.fromAsync(store.members('/'))).toEqual([]);
      expect(await store.stat('/')).toBeUndefined();
    });

    test.for(['KEY//b', '/KEY/b', './KEY/b/', 'KEY/a/../b'])(
      'loads the folder that was saved at %s',
      async (form, t) => {
        const { store, key } = await setUp(t);
        const folder = form.replace('KEY', key);
        await put(store, memberKey(folder, 'alpha'), 'x');
        expect((await store.stat(folder))?.size ?? 0).toBe(0);
        const members = await Array.fromAsync(store.members(folder));
        expect(members).toMatchObject([{ name: 'alpha' }]);
        expect(await fetchText(store, members[0].key)).toBe('x');
      },
    );

    test('adds to an object without sending it again, or leaves it alone', async (t) => {
      const { store, key, proxy } = await setUp(t);
      const [old, all] = [LARGE.subarray(0, partSize + 1), LARGE.subarray(0, partSize + 2000)];
      await put(store, key, old);
      proxy.seen.length = 0;
      const append = (from, to) =>
        store.append(key, from, chunksOf(all.subarray(from, to)), to - from);
      expect(await append(old.length + 1, all.length)).toBe(false);
      expect(await append(old.length, old.length + 500)).toBe(canAppend);
      if (!canAppend) return expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(old));
      expect(await append(old.length + 500, all.length)).toBe(true);
      expect(proxy.seen.filter(carriesBytes)).toEqual([]);
      expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(all));
      expect(await keysUnder(store, key)).toEqual([key]);
    });

    if (canAppend) {
      test.for([
        ['is refused', { status: 400 }],
        ['loses its answer', { losesAnswer: true }],
      ])(
        'an append whose last request %s adds the bytes, or says to write them all',
        async ([, fault], t) => {
          const { store, key, proxy } = await setUp(t);
          const [old, all] = [LARGE.subarray(0, partSize + 1), LARGE.subarray(0, partSize + 9)];
          await put(store, key, old);
          const isLast = ({ method, url }) =>
            /compose|comp=blocklist$/.test(url) || (method === 'POST' && url.includes('uploadId'));
          proxy.fault = (request) => (isLast(request) ? fault : undefined);
          if (fault.losesAnswer) proxy.fault = first(1, isLast, fault);
          const isAdded = await store.append(
            key,
            old.length,
            chunksOf(all.subarray(old.length)),
            8,
          );
          proxy.fault = () => undefined;
          if (fault.status) expect(isAdded).toBe(false);
          if (!isAdded) await put(store, key, all);
          expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(all));
          expect(await keysUnder(store, key)).toEqual([key]);
        },
      );
    }

    test("takes no page for the store's answer", async (t) => {
      const { store, key, proxy } = await setUp(t);
      await put(store, key, 'old');
      // The second request for a thing gets through.
      const asked = new Set();
      proxy.fault = ({ method, url, headers }) => {
        const request = `${method} ${url} ${headers.range ?? headers['content-range']}`;
        return asked.has(request) ? undefined : asked.add(request) && PAGE;
      };
      await put(store, key, LARGE);
      expect(sumOf(await downloadBytes(t, store, key))).toBe(sumOf(LARGE));
      await put(store, `${key}-small`, 'new');
      expect(await fetchText(store, `${key}-small`)).toBe('new');
      await store.remove(key);
      expect(await keysUnder(store, key)).toEqual([`${key}-small`]);
    });

    test('removes an object, and accepts one that is gone', async (t) => {
      const { store, key } = await setUp(t);
      await put(store, key, 'x');
      await store.remove(key);
      await store.remove(key);
      expect(await store.stat(key)).toBeUndefined();
    });
  }

  if (isChecked) {
    test.for([1000, LARGE.length])(
      'loads %i bytes again after a flipped bit, and then gives up',
      async (size, t) => {
        const { store, key, proxy } = await setUp(t);
        const bytes = LARGE.subarray(0, size);
        await put(store, key, bytes);
        for (const load of [loadBytes, (...args) => downloadBytes(t, ...args)]) {
          proxy.fault = first(1, isData, { flipsAnswerAt: 500 });
          expect(sumOf(await load(store, key))).toBe(sumOf(bytes));
        }
        proxy.fault = first(Infinity, isData, { flipsAnswerAt: 500 });
        // Only readings that differ show damage where the checksum is a hint.
        if (hasOnlyHints) proxy.fault = () => ({ flipsAnswerAt: 500 + proxy.seen.length });
        await expect(downloadBytes(t, store, key).then(sumOf)).rejects.toThrow(
          `${store.describe(key)} is damaged`,
        );
      },
    );

    test.for([2 * MIB, LARGE.length])(
      'never reports %i bytes as stored that were damaged on the way',
      async (size, t) => {
        const { store, key, proxy } = await setUp(t);
        const bytes = LARGE.subarray(0, size);
        // The store has then shown which checksums it knows.
        await put(store, `${key}-first`, 'x');
        proxy.fault = first(Infinity, carriesBytes, { flipsRequestAt: MIB });
        await expect(put(store, key, bytes)).rejects.toThrow(
          `${store.describe(key)} was damaged on its way`,
        );
        if (size > partSize && !checksParts) return;
        proxy.fault = first(1, carriesBytes, { flipsRequestAt: MIB });
        await put(store, key, bytes);
        expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(bytes));
      },
    );
  }

  test('sends again only what the store refused', async (t) => {
    const { store, key, proxy } = await setUp(t);
    await put(store, key, LARGE);
    const needed = proxy.seen.splice(0).filter(carriesBytes).length;
    proxy.fault = first(2, carriesBytes, { status: 503 });
    await put(store, key, noise(LARGE.length, 2));
    expect(proxy.seen.filter(carriesBytes)).toHaveLength(needed + 2);
    expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(noise(LARGE.length, 2)));
  });

  test.for([
    ['breaks', { cutAfter: 300_000 }],
    ['stalls', { stallAfter: 300_000 }],
  ])('resumes a download that %s', async ([, fault], t) => {
    const { store, key, proxy } = await setUp(t, { ARGOEXEC_STORE_STALL_TIMEOUT: '700ms' });
    await put(store, key, LARGE);
    for (const load of [fetchBytes, (...args) => downloadBytes(t, ...args)]) {
      proxy.seen.length = 0;
      proxy.fault = first(1, isData, fault);
      expect(sumOf(await load(store, key))).toBe(sumOf(LARGE));
      const starts = proxy.seen.map(({ headers }) => Number(/\d+/.exec(headers.range ?? '0')));
      expect(starts.some((start) => start % MIB > 0 && start % MIB <= 300_000)).toBe(true);
    }
  });

  test('refuses an object that is replaced during its download', async (t) => {
    const { store, key, proxy } = await setUp(t);
    await put(store, key, noise(MIB));
    let gets = 0;
    proxy.fault = async (request) => {
      if (!isData(request)) return undefined;
      if (++gets === 1) return { cutAfter: 300_000 };
      await put(store, key, noise(MIB, 2));
    };
    await expect(fetchBytes(store, key).then(sumOf)).rejects.toThrow(
      'the object changed while it was read',
    );
  });

  test('outlasts a store that goes down during an upload', async (t) => {
    const { store, key, proxy, pod } = await setUp(t);
    let comeBack;
    proxy.fault = (request) => void (carriesBytes(request) && (comeBack ??= proxy.goDown()));
    const stored = put(store, key, LARGE);
    await eventually('the outage', () => comeBack);
    await eventually('a warning', () => pod.warnings.length > 0);
    comeBack();
    await stored;
    expect(sumOf(await fetchBytes(store, key))).toBe(sumOf(LARGE));
  });

  test("gives up on a store that stays down, in Go's words", async (t) => {
    const { store, key, proxy } = await setUp(t, { ARGOEXEC_STORE_RETRY_TIMEOUT: '200ms' });
    proxy.goDown();
    await expect(store.stat(key)).rejects.toThrow('connect: connection refused');
  });

  test.for([
    ['its source fails', 'the disk broke', () => Promise.reject(new Error('the disk broke'))],
    ['its source is short', 'it changed while it was read', () => {}],
    ['it is told to stop', 'stop now', ({ pod }) => pod.stop.abort(new Error('stop now'))],
  ])('keeps the old object and no open upload when %s', async ([, message, spoil], t) => {
    const given = await setUp(t);
    const { store, key, proxy } = given;
    await put(store, key, 'old');
    async function* source() {
      yield* chunksOf(LARGE);
      await spoil(given);
    }
    const expected = { size: LARGE.length + 1, isExact: message.includes('changed') };
    await expect(store.write(key, source(), expected)).rejects.toThrow(message);
    const pod = storePod(t);
    expect(await fetchText(await pod.open(artifactFor(pod, proxy.port)), key)).toBe('old');
    if (openUploads) expect(await openUploads(key)).toBe(0);
  });

  test('fails at once when a part is refused for good', async (t) => {
    const { store, key, proxy } = await setUp(t);
    proxy.fault = first(Infinity, carriesBytes, { status: 403 });
    await expect(put(store, key, LARGE)).rejects.toThrow('403 Forbidden (check the credentials');
    expect(await store.stat(key)).toBeUndefined();
    if (openUploads) expect(await openUploads(key)).toBe(0);
  });
}
