/** A figure that the system doesn't give, or a limit that isn't set. */
export const UNKNOWN = -1;

/** What a container uses now, or has used since its start. */
export interface Usage {
  /** What the kernel can't take back: the programs' own memory, and files in memory. */
  memoryBytes: number;
  /** The rest of what it is charged for, which is mostly page cache. */
  cacheBytes: number;
  /** The most that the two have come to together. */
  peakBytes: number;
  cpuSeconds: number;
  /** Summed over the CPUs. */
  throttledSeconds: number;
  /** In how many periods the CPU limit was reached. */
  throttledPeriods: number;
  readBytes: number;
  writtenBytes: number;
}

export interface Limits {
  memoryBytes: number;
  cpuCores: number;
  /** The time over which the CPU limit is kept. */
  cpuPeriodSeconds: number;
  /** Whether running out of memory kills every process of the container, the emissary too. */
  diesWhole: boolean;
}

/** Reads the system's accounts of this container. No call throws. */
export interface Accounts {
  usage: () => Usage;
  limits: () => Limits;
  /** How many of its processes were killed for lack of memory, in the container or on the node. */
  memoryKills: () => number;
  hasHitMemoryLimit: () => boolean;
}

export function hasWholeCore(accounts: Accounts): boolean {
  const cores = accounts.limits().cpuCores;
  return cores === UNKNOWN || cores >= 1;
}
