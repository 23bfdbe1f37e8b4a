import type { Sample } from '../channel/samples.ts';
import { SampleWriter } from '../channel/samples.ts';
import type { Accounts, Limits, Usage } from '../osspecific/usage.ts';
import { UNKNOWN } from '../osspecific/usage.ts';
import type { Paths } from '../pod/paths.ts';
import type { MemoryKills } from './memory-kills.ts';

const SAMPLE_EVERY_MS = 1000;
/** The emissary wakes twice a second anyway, and no wake is added for a sample. */
const EARLY_BY_MS = 100;
/** A pod's limits can be changed while it runs. */
const LIMITS_EVERY_MS = 10_000;

/** Measures the container while its command runs, and leaves each sample for `wait`. */
export class Sampler {
  private readonly accounts: Accounts;
  private readonly kills: MemoryKills;
  private readonly writer: SampleWriter;
  private readonly startedAt = performance.now();
  private readonly first: Usage;
  private previous: Usage;
  private limits: Limits;
  private peakBytes = UNKNOWN;
  private heldBackSeconds = 0;
  private sampledAt = -Infinity;
  private limitsReadAt = performance.now();

  constructor(accounts: Accounts, kills: MemoryKills, paths: Paths, container: string) {
    this.kills = kills;
    this.accounts = accounts;
    this.writer = new SampleWriter(paths, container);
    this.first = accounts.usage();
    this.previous = this.first;
    this.limits = accounts.limits();
  }

  isDue(): boolean {
    return performance.now() - this.sampledAt >= SAMPLE_EVERY_MS - EARLY_BY_MS;
  }

  take(): Sample {
    const now = performance.now();
    const usage = this.sampledAt < 0 ? this.first : this.accounts.usage();
    if (now - this.limitsReadAt >= LIMITS_EVERY_MS) {
      this.limits = this.accounts.limits();
      this.limitsReadAt = now;
    }
    this.peakBytes = Math.max(this.peakBytes, peakBetween(this.previous, usage));
    this.heldBackSeconds += heldBackBetween(this.previous, usage, this.limits);
    this.previous = usage;
    this.sampledAt = now;
    const seconds = (now - this.startedAt) / 1000;
    const sample: Sample = {
      seconds,
      memoryBytes: usage.memoryBytes,
      cacheBytes: usage.cacheBytes,
      peakMemoryBytes: this.peakBytes,
      memoryLimitBytes: this.limits.memoryBytes,
      cpuSeconds: since(this.first.cpuSeconds, usage.cpuSeconds),
      throttledSeconds:
        usage.throttledSeconds < 0 ? UNKNOWN : Math.min(this.heldBackSeconds, seconds),
      cpuLimitCores: this.limits.cpuCores,
      readBytes: since(this.first.readBytes, usage.readBytes),
      writtenBytes: since(this.first.writtenBytes, usage.writtenBytes),
      memoryKills: this.kills.count,
      firstMemoryKillSeconds: this.kills.firstSeconds,
    };
    this.writer.write(sample);
    return sample;
  }
}

/** The system's own peak catches a burst between two samples, but has the cache in it. */
function peakBetween(before: Usage, after: Usage): number {
  if (after.peakBytes <= before.peakBytes) return after.memoryBytes;
  const cacheBytes = Math.max(before.cacheBytes, after.cacheBytes, 0);
  return Math.max(after.memoryBytes, after.peakBytes - cacheBytes);
}

/**
 * The kernel sums the wait over the CPUs. In a period that reaches the limit, each busy CPU runs
 * its share of the quota and waits for the rest. So the quota and the sum tell how many there were.
 */
function heldBackBetween(before: Usage, after: Usage, limits: Limits): number {
  const sum = Math.max(since(before.throttledSeconds, after.throttledSeconds), 0);
  const periods = since(before.throttledPeriods, after.throttledPeriods);
  if (periods <= 0 || limits.cpuPeriodSeconds <= 0) return sum;
  const busyCpus = Math.max(limits.cpuCores, 0) + sum / (periods * limits.cpuPeriodSeconds);
  return sum / Math.max(busyCpus, 1);
}

function since(first: number, value: number): number {
  return value < 0 ? UNKNOWN : Math.max(value - Math.max(first, 0), 0);
}
