import { expect, test, vi } from 'vitest';
import { Meter } from '../../../src/artifacts/meter.ts';
import { storeDestination } from '../../../src/artifacts/save/to-store.ts';
import { Budget } from '../../../src/stores/transfer/budget.ts';
import { createStore } from '../../../src/stores/transfer/engine.ts';
import { eventually } from '../../support/process.ts';
import { chunksOf, MIB, noise, storePod } from '../../support/stores/context.ts';

test('progress counts the parts that the store has taken, not those that were sent', async (t) => {
  vi.useFakeTimers({ toFake: ['setInterval'] });
  t.onTestFinished(() => vi.useRealTimers());
  const receipts = [];
  const upload = {
    putPart: () => new Promise((done) => receipts.push(done)),
    complete: async () => {},
  };
  const multipart = { partSize: MIB, maxParts: 100, parallelism: 8, begin: async () => upload };
  const { context } = storePod(t);
  const store = createStore({ describe: String, multipart }, context, new Budget(0));
  const destination = storeDestination(store, 'key', context);
  const lines = [];
  using meter = new Meter({ info: (_message, { bytes }) => lines.push(bytes) }, 'saving', 'a');
  meter.share = destination.storedShare;
  const written = destination.writeFile(meter.counting(chunksOf(noise(4 * MIB))), {
    size: 4 * MIB,
    isExact: true,
  });
  await eventually('all parts', () => receipts.length === 4);
  vi.advanceTimersByTime(5000);
  receipts[0]();
  await eventually('the receipt', destination.storedShare);
  vi.advanceTimersByTime(5000);
  for (const done of receipts) done();
  await written;
  expect(lines).toEqual(['0B', '1.0MiB']);
});
