// Runs steps under random signals, kills and API faults, and checks the three promises of
// docs/endings.md. A step's plan follows from its seed; the exact moments are up to the scheduler.
import { describe, expect, test } from 'vitest';
import { needsRoot } from '../support/process.ts';
import { isComplete, valuesOf } from '../support/task-result.ts';
import { planStep } from './plan.ts';
import { playStep } from './play.ts';

const STEPS = Number(process.env.SOAK_STEPS ?? 60);
const FIRST_SEED = Number(process.env.SOAK_SEED ?? 1);

describe.skipIf(STEPS === 0).concurrent('the promises hold', () => {
  test.for(Array.from({ length: STEPS }, (_, index) => FIRST_SEED + index))(
    'for seed %i',
    async (seed, t) => {
      needsRoot(t);
      const plan = planStep(seed);
      // Promise 1: this throws if a container doesn't end.
      const end = await playStep(t, plan);
      const story = JSON.stringify({ plan, ...end });
      const p = valuesOf(end.result).p;
      const text = end.result?.outputs?.result;

      // Promise 2. The faults pass, so only a SIGKILL excuses wait.
      if (end.codes.wait !== 137) expect(isComplete(end.result), story).toBe(true);
      expect(end.struck.has('wait') ? [0, 64, 137] : [0, 64], story).toContain(end.codes.wait);

      // Whatever was reported is something that the command wrote.
      expect([undefined, 'first', 'last'], story).toContain(p);
      expect([undefined, '', 'first', 'last', 'first\nlast'], story).toContain(text);
      if (end.codes.wait === 137) return;

      // Promise 3.
      const wasHurried = end.message.includes('the main container had not ended');
      // Only a `kill 9` excuses that: one of the plan's own, or one that met a frozen emissary.
      const excuses = plan.events.filter(({ what }) => ['hurryWait', 'freezeMain'].includes(what));
      const wasCutShort = end.struck.has('main') || (wasHurried && excuses.length > 0);
      if (!wasCutShort) expect([p, text ?? ''], story).toEqual([end.written, end.printed]);
      else if (end.written !== undefined && p === undefined)
        expect(end.message, story).toContain('"p"');
      if (!plan.hasUploads || end.written === undefined) return;
      const reported = (end.result.outputs?.artifacts ?? []).map(({ name }) => name);
      if (wasCutShort && !reported.includes('file')) expect(end.message, story).toContain('file');
      if (wasCutShort) return;
      expect(reported, story).toEqual(expect.arrayContaining(['file', 'main-logs']));
      expect(end.stored['/file'], story).toBe(end.written);
      expect(end.stored['/logs/main.log'], story).toContain(end.printed.split('\n').at(-1));
    },
  );
});
