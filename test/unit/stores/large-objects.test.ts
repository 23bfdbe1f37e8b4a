// Many connections and sums of parts, on a driver in memory that can see what is under way.
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { buildCodecs } from '../../../scripts/build/codecs.ts';
import { OWN_ARCH } from '../../../scripts/build/tools.ts';
import { installedCodecs, loadCodecs } from '../../../src/base/codecs.ts';
import { Budget } from '../../../src/stores/transfer/budget.ts';
import { createStore } from '../../../src/stores/transfer/engine.ts';
import { checksumOf } from '../../support/stores/checksums.ts';
import { eventually, scratchFolder } from '../../support/process.ts';
import { chunksOf, MIB, noise, storePod, sumOf } from '../../support/stores/context.ts';

vi.mock('../../../src/base/codecs.ts', { spy: true });

let codecs;
beforeAll(() => void (codecs = loadCodecs(buildCodecs(OWN_ARCH))));

/** `seen.most` is how many requests were under way at once. */
function storeOf(t, budget, { size, body, checksums = [], pauseMs = 0, ...driver }) {
  const seen = { open: 0, most: 0, requests: 0 };
  const lasting = async () => {
    seen.requests++;
    seen.most = Math.max(seen.most, ++seen.open);
    await sleep(pauseMs);
    seen.open--;
  };
  async function* send(start, end) {
    await lasting();
    yield* body(start, end);
  }
  const upload = { putPart: lasting, complete: async () => {} };
  const multipart = { partSize: 5 * MIB, maxParts: 10_000, parallelism: Infinity };
  const object = { key: 'key', size, checksums, version: 'one' };
  const store = createStore(
    {
      describe: String,
      hasRanges: true,
      stat: async () => object,
      get: async (_key, asked, end) => {
        const start = driver.ignoresRanges ? 0 : asked;
        return { body: send(start, driver.ignoresRanges ? size : end), start, version: 'one' };
      },
      multipart: { ...multipart, ...driver.multipart, begin: async () => upload },
    },
    storePod(t).context,
    budget,
  );
  return { store, object, seen };
}

async function download({ store, object }, path) {
  const fd = openSync(path, 'w');
  await store.download(object, fd, () => {}).finally(() => closeSync(fd));
}

const WAYS = {
  'to a file': async (t, opened) => {
    const path = join(scratchFolder(t), 'file');
    await download(opened, path);
    return readFileSync(path);
  },
  'in order': (_t, { store, object }) =>
    store.load(object, async (content) =>
      Buffer.concat(await Array.fromAsync(content.read(), (chunk) => Buffer.from(chunk))),
    ),
};

describe.for(Object.keys(WAYS))('an object that is read %s', (way) => {
  const bytes = noise(11 * MIB + 3);
  const parts = [5 * MIB, MIB + 1, 5 * MIB, 2];

  test.for([
    ['md5', parts, 'the addon'],
    ['md5', undefined, 'the addon'],
    ['md5', parts, 'Node'],
    ['sha256', parts, 'the addon'],
  ])('is read again if a bit is wrong by its %s of %j, with %s', async ([name, sizes, by], t) => {
    const md5 = vi.fn(codecs.md5);
    installedCodecs.mockReturnValue(
      by === 'Node' ? null : Object.create(codecs, { md5: { value: md5 } }),
    );
    const damaged = Buffer.from(bytes);
    damaged[7 * MIB] ^= 1;
    let sent = 0;
    const body = (start, end) =>
      chunksOf(((sent += end - start) <= bytes.length ? damaged : bytes).subarray(start, end));
    const budget = new Budget(1024 * MIB);
    const checksums = [checksumOf(name, bytes, sizes)];
    const got = await WAYS[way](t, storeOf(t, budget, { size: bytes.length, body, checksums }));
    expect([sumOf(got), sent]).toEqual([sumOf(bytes), 2 * bytes.length]);
    expect(md5.mock.calls.length > 0).toBe(name === 'md5' && by !== 'Node');
    await eventually('the budget', () => budget.tryBorrow(360 * MIB));
  });

  test('is whole, in few requests, from a store that ignores ranges', async (t) => {
    const large = Buffer.concat(Array(6).fill(bytes));
    const body = (start, end) => chunksOf(large.subarray(start, end));
    const opened = storeOf(t, new Budget(64 * MIB), {
      size: large.length,
      body,
      pauseMs: 150,
      ignoresRanges: true,
    });
    expect(sumOf(await WAYS[way](t, opened))).toBe(sumOf(large));
    expect(opened.seen.requests).toBeLessThan(5);
  });
});

test('many small parts come in fewer requests, and are checked from the file', async (t) => {
  const md5OfFile = vi.fn(codecs.md5OfFile);
  installedCodecs.mockReturnValue(Object.create(codecs, { md5OfFile: { value: md5OfFile } }));
  const bytes = noise(40 * MIB + 7);
  const checksums = [checksumOf('md5', bytes, [...Array(40).fill(MIB), 7])];
  const body = (start, end) => chunksOf(bytes.subarray(start, end));
  const opened = storeOf(t, new Budget(64 * MIB), { size: bytes.length, body, checksums });
  expect(sumOf(await WAYS['to a file'](t, opened))).toBe(sumOf(bytes));
  expect(opened.seen.requests).toBeLessThan(15);
  expect(md5OfFile).toHaveBeenCalled();
});

describe('on a slow link', () => {
  const zeros = Buffer.alloc(MIB);
  function* body(start, end) {
    for (let at = start; at < end; at += MIB) yield zeros.subarray(0, end - at);
  }
  const size = 240 * MIB;
  const MOVES = {
    download: (opened) => download(opened, '/dev/null'),
    read: async ({ store, object }) => {
      for await (const _ of store.read(object));
    },
    upload: ({ store, object }) =>
      store.write(
        'key',
        (async function* () {
          yield* body(0, object.size);
        })(),
        { size: object.size, isExact: true },
      ),
  };

  test.for(Object.keys(MOVES))('%s gets more connections with more memory', async (move, t) => {
    const wide = storeOf(t, new Budget(1024 * MIB), {
      size,
      body,
      pauseMs: 400,
      multipart: { partSize: 2 * MIB },
    });
    await MOVES[move](wide);
    expect(wide.seen.most).toBeGreaterThan(12);
    const narrow = storeOf(t, new Budget(64 * MIB), { size: 24 * MIB, body, pauseMs: 110 });
    await MOVES[move](narrow);
    expect(narrow.seen.most).toBeLessThanOrEqual(2);
  });

  test.for([
    [8, 2 ** 64, Infinity],
    [3, 1024 * MIB, 3],
  ])(
    'an upload keeps to %i parts with a limit of %i and %d threads',
    async ([most, limit, parallelism], t) => {
      const opened = storeOf(t, new Budget(limit), {
        size: most * 15 * MIB,
        pauseMs: 300,
        multipart: { parallelism },
      });
      await MOVES.upload(opened);
      expect(opened.seen.most).toBeLessThanOrEqual(most);
    },
  );
});
