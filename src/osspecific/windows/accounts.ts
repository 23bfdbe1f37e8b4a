import type { Accounts, Usage } from '../usage.ts';
import { UNKNOWN } from '../usage.ts';
import type { Tree } from './tree.ts';
import { int64At } from './values.ts';

// Classes of JOBOBJECTINFOCLASS, with the sizes of their records.
const BASIC_ACCOUNTING = { kind: 1, bytes: 48 };
const MEMORY_USAGE = { kind: 28, bytes: 16 };
const TICKS_PER_SECOND = 1e7;

/** From the jobs of the command's runs. A container's own limits can't be seen from inside it. */
export function jobAccounts(trees: Tree[]): Accounts {
  const usage = (): Usage => {
    const memory = trees.at(-1)?.query(MEMORY_USAGE);
    let ticks = 0;
    for (const tree of trees) {
      const times = tree.query(BASIC_ACCOUNTING);
      ticks += times ? int64At(times, 0) + int64At(times, 8) : NaN;
    }
    return {
      memoryBytes: memory ? int64At(memory, 0) : UNKNOWN,
      peakBytes: memory ? int64At(memory, 8) : UNKNOWN,
      cpuSeconds: Number.isNaN(ticks) ? UNKNOWN : ticks / TICKS_PER_SECOND,
      cacheBytes: UNKNOWN,
      throttledSeconds: UNKNOWN,
      throttledPeriods: UNKNOWN,
      readBytes: UNKNOWN,
      writtenBytes: UNKNOWN,
    };
  };
  return {
    usage,
    limits: () => ({
      memoryBytes: UNKNOWN,
      cpuCores: UNKNOWN,
      cpuPeriodSeconds: UNKNOWN,
      diesWhole: false,
    }),
    // Windows kills nobody: it refuses the allocation.
    memoryKills: () => 0,
    hasHitMemoryLimit: () => false,
  };
}
