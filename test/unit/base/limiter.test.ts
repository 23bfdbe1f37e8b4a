import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Limiter } from '../../../src/base/limiter.ts';
import { seeded } from '../../support/process.ts';

test.for([1, 2, 3])(
  'shares go in order, and never add up to over the capacity (seed %i)',
  async (seed) => {
    const random = seeded(seed);
    const limiter = new Limiter(10);
    const order = [];
    let [held, most] = [0, 0];
    const work = async (_, index) => {
      const cost = 1 + random.below(10);
      using _share = await limiter.take(cost);
      order.push(index);
      most = Math.max(most, (held += cost));
      for (let turns = random.below(4); turns > 0; turns--) await turn();
      held -= cost;
    };
    await Promise.all(Array.from({ length: 200 }, work));
    expect([most, order]).toEqual([10, Array.from({ length: 200 }, (_, index) => index)]);
    expect(limiter.tryTake(10)).toBeDefined();
  },
);
