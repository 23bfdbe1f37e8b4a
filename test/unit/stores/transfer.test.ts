// The engine on a driver in memory, which fails at random and can see what is under way.
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Renewable } from '../../../src/stores/credentials/renewable.ts';
import { StoreError } from '../../../src/stores/store-error.ts';
import { BLOCK_SIZE, Budget } from '../../../src/stores/transfer/budget.ts';
import { createStore } from '../../../src/stores/transfer/engine.ts';
import { partSize } from '../../../src/stores/transfer/upload.ts';
import { eventually, seeded } from '../../support/process.ts';
import {
  chunksOf,
  fetchBytes,
  MIB,
  noise,
  put,
  storePod,
  sumOf,
} from '../../support/stores/context.ts';

function flakyStore(t, random, budget, part = MIB) {
  const objects = new Map();
  const maybeFail = async () => {
    await turn();
    if (random.next() < 0.05) throw new StoreError(503, '', 'busy');
  };
  const take = async (content) => {
    await maybeFail();
    return Buffer.concat(Array.from(content.chunks(), (chunk) => Buffer.from(chunk)));
  };
  async function* send(bytes) {
    await sleep(40);
    for (let at = 0; at < bytes.length; at += MIB + 1) {
      await maybeFail();
      yield bytes.subarray(at, at + MIB + 1);
    }
  }
  const driver = {
    describe: String,
    hasRanges: true,
    stat: async (key) => ({ key, size: objects.get(key).length }),
    get: async (key, start, end) => ({
      body: send(objects.get(key).subarray(start, end)),
      start,
      version: 'one',
    }),
    put: async (key, content) => void objects.set(key, await take(content)),
    multipart: {
      partSize: part,
      maxParts: 10_000,
      parallelism: 8,
      async begin(key) {
        const parts = [];
        return {
          putPart: async (content, { number }) => void (parts[number - 1] = await take(content)),
          complete: async () => void objects.set(key, Buffer.concat(parts)),
        };
      },
    },
  };
  return createStore(driver, storePod(t).context, budget);
}

function countBlocks(budget) {
  const blocks = new Set();
  const take = budget.takeBlock.bind(budget);
  budget.takeBlock = () => {
    const block = take();
    blocks.add(block);
    return block;
  };
  return () => blocks.size * BLOCK_SIZE;
}

test.for([64, 80, 128])('transfers at once stay within the budget of %i MiB', async (limit, t) => {
  const random = seeded(limit);
  const budget = new Budget(limit * MIB);
  const allocated = countBlocks(budget);
  const store = flakyStore(t, random, budget);
  const sizes = Array.from({ length: 12 }, () => random.below(random.pick([9, MIB, 14 * MIB])));
  const roundTrip = async (size, index) => {
    const bytes = noise(size, index);
    await put(store, index, bytes);
    expect(sumOf(await fetchBytes(store, index))).toBe(sumOf(bytes));
  };
  await Promise.all(sizes.map(roundTrip));
  expect(allocated()).toBeLessThanOrEqual(budget.size);
  expect(budget.tryReserve(budget.ceiling)).toBeDefined();
});

test('a part that is larger than the budget waits in a file', async (t) => {
  const budget = new Budget(64 * MIB);
  const allocated = countBlocks(budget);
  const store = flakyStore(t, seeded(1), budget, 7 * MIB);
  const bytes = noise(15 * MIB);
  await store.write('key', chunksOf(bytes), { size: 0, isExact: false });
  expect(allocated()).toBeLessThanOrEqual(budget.size);
  expect(sumOf(await fetchBytes(store, 'key'))).toBe(sumOf(bytes));
});

test('a reader that stops early gives its memory back', async (t) => {
  const budget = new Budget(128 * MIB);
  const store = flakyStore(t, seeded(2), budget);
  await put(store, 'key', noise(24 * MIB));
  let seen = 0;
  for await (const chunk of store.read(await store.stat('key'))) {
    if ((seen += chunk.length) > 5 * MIB) break;
  }
  expect(await eventually('the budget', () => budget.tryReserve(budget.ceiling))).toBeDefined();
});

test.for([
  [{ size: 2 ** 42, isExact: true }, 2 ** 42],
  [{ size: 2 ** 40, isExact: false }, 2 ** 42],
  [{ size: 0, isExact: false }, 2 ** 42],
])("%j fits S3's 10,000 parts", ([expected, actual]) => {
  const limits = { partSize: 5 * MIB, maxParts: 10_000 };
  const sizes = Array.from({ length: 10_000 }, (_, index) => partSize(limits, expected, index + 1));
  expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThanOrEqual(actual);
  expect(Math.max(...sizes)).toBeLessThan(5 * 2 ** 30);
});

test.for([true, false])(
  'keeps 400 GiB within the 1,000 parts of some stores, if exact is %s',
  (isExact) => {
    const limits = { partSize: 5 * MIB, maxParts: 10_000, safeParts: 1000 };
    for (const size of [6 * 2 ** 30, 400 * 2 ** 30])
      expect(partSize(limits, { size, isExact }, 1) * 1000).toBeGreaterThanOrEqual(size);
  },
);

test('credentials are renewed early, and kept while their service is down', async (t) => {
  vi.useFakeTimers({ toFake: ['Date'], now: 0 });
  t.onTestFinished(() => vi.useRealTimers());
  let [count, isDown] = [0, false];
  const tokens = new Renewable(async () => {
    if (isDown) throw new Error('down');
    return { value: ++count, expiresAt: Date.now() + 3600_000 };
  });
  const at = (minutes) => (vi.setSystemTime(minutes * 60_000), tokens.get());
  expect([...(await Promise.all([at(0), at(0)])), await at(50), await at(56)]).toEqual([
    1, 1, 1, 2,
  ]);
  isDown = true;
  expect(await at(115)).toBe(2);
  await expect(at(117)).rejects.toThrow('down');
});
