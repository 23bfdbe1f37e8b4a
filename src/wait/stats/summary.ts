import type { Sample } from '../../channel/samples.ts';
import type { Point } from './series.ts';
import { known } from './series.ts';

const MI = 2 ** 20;
const MEMORY_HEADROOM = 1.2;
const MEMORY_STEP_MI = 16;
/** A CPU request that is too low only slows a burst down, so it covers most of the time, not all. */
const CPU_TIME_COVERED = 0.9;
const CPU_STEP_MILLI = 10;
const NEAR_LIMIT = 0.95;
/** They are a second apart. Fewer show little but the command's start. */
const FEWEST_SAMPLES = 5;

/** The content of the artifact `CONTAINER-stats`. A figure that isn't known, or a limit that isn't set, is left out. */
export interface Stats {
  container: string;
  /** Absent if the container was killed outright. */
  exitCode?: number;
  peakMemoryBytes?: number;
  peakCacheBytes?: number;
  memoryLimitBytes?: number;
  /** How many of its processes were killed for lack of memory, if any, and when the first was. */
  memoryKills?: number;
  firstMemoryKillSeconds?: number;
  cpuSeconds?: number;
  throttledSeconds?: number;
  cpuLimitCores?: number;
  readBytes?: number;
  writtenBytes?: number;
  loadingSeconds?: number;
  runningSeconds: number;
  savingSeconds?: number;
  suggestedRequests: { memory?: string; cpu?: string };
  samples: Point[];
}

/** What `wait` knows beside the samples. */
export type Circumstances = Pick<
  Stats,
  'container' | 'exitCode' | 'loadingSeconds' | 'savingSeconds'
>;

export function summarize(last: Sample, samples: Point[], facts: Circumstances): Stats {
  const stats = {
    container: facts.container,
    exitCode: facts.exitCode,
    peakMemoryBytes: known(last.peakMemoryBytes),
    peakCacheBytes: known(
      Math.max(last.cacheBytes, ...samples.map((each) => each.cacheBytes ?? -1)),
    ),
    memoryLimitBytes: known(last.memoryLimitBytes),
    memoryKills: known(last.memoryKills) || undefined,
    firstMemoryKillSeconds: known(last.firstMemoryKillSeconds),
    cpuSeconds: known(last.cpuSeconds),
    throttledSeconds: known(last.throttledSeconds),
    cpuLimitCores: known(last.cpuLimitCores),
    readBytes: known(last.readBytes),
    writtenBytes: known(last.writtenBytes),
    loadingSeconds: facts.loadingSeconds,
    runningSeconds: known(last.seconds) ?? 0,
    savingSeconds: facts.savingSeconds,
  };
  if (hasFewSamples({ samples })) return { ...stats, suggestedRequests: {}, samples };
  const memory = isPeakCutShort(stats) ? undefined : suggestMemory(stats.peakMemoryBytes);
  return { ...stats, suggestedRequests: { memory, cpu: suggestCpu(samples) }, samples };
}

export function hasFewSamples({ samples }: Pick<Stats, 'samples'>): boolean {
  return samples.length < FEWEST_SAMPLES;
}

/** Whether the command may have needed more memory than it was seen to use. */
export function isPeakCutShort(
  stats: Pick<Stats, 'exitCode' | 'peakMemoryBytes' | 'memoryLimitBytes' | 'memoryKills'>,
): boolean {
  const { exitCode, peakMemoryBytes = 0, memoryLimitBytes = Infinity } = stats;
  return (
    stats.memoryKills !== undefined ||
    exitCode === undefined ||
    (exitCode !== 0 && peakMemoryBytes >= memoryLimitBytes * NEAR_LIMIT)
  );
}

function suggestMemory(peakBytes: number | undefined): string | undefined {
  if (peakBytes === undefined) return undefined;
  return `${upTo((peakBytes * MEMORY_HEADROOM) / MI, MEMORY_STEP_MI)}Mi`;
}

function suggestCpu(samples: Point[]): string | undefined {
  const rates = samples.flatMap(({ cpuCores }) => cpuCores ?? []).toSorted((a, b) => a - b);
  const cores = rates[Math.ceil(rates.length * CPU_TIME_COVERED) - 1];
  return cores === undefined ? undefined : `${upTo(Math.round(cores * 1000), CPU_STEP_MILLI)}m`;
}

function upTo(value: number, step: number): number {
  return Math.max(Math.ceil(value / step), 1) * step;
}
