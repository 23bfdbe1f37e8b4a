// The newest sample of what a container uses, in a small file that outlives its emissary.
import { writeAt } from '../base/files.ts';
import { formatElapsed, formatMemory } from '../base/units.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import { UNKNOWN } from '../osspecific/usage.ts';
import type { Paths } from '../pod/paths.ts';
import { outputsFolder } from '../pod/paths.ts';

/** Times and totals count from the command's first start. Any figure may be UNKNOWN. */
export interface Sample {
  seconds: number;
  memoryBytes: number;
  cacheBytes: number;
  peakMemoryBytes: number;
  memoryLimitBytes: number;
  cpuSeconds: number;
  /** For how long the CPU limit has held the container back. */
  throttledSeconds: number;
  cpuLimitCores: number;
  readBytes: number;
  writtenBytes: number;
  /** How many processes were killed for lack of memory, and when the first was. */
  memoryKills: number;
  firstMemoryKillSeconds: number;
}

const SAMPLE_BYTES = 96;

/** Never throws: the command runs on even if its figures are lost. */
export class SampleWriter {
  private fd = -1;
  private readonly bytes: Buffer = Buffer.alloc(SAMPLE_BYTES);

  constructor(paths: Paths, container: string) {
    try {
      this.fd = sharedVolume(paths).openForWriting(sampleFile(paths, container));
    } catch {
      // `wait` finds no sample.
    }
  }

  write(sample: Sample): void {
    const values = [
      sample.seconds,
      sample.memoryBytes,
      sample.cacheBytes,
      sample.peakMemoryBytes,
      sample.memoryLimitBytes,
      sample.cpuSeconds,
      sample.throttledSeconds,
      sample.cpuLimitCores,
      sample.readBytes,
      sample.writtenBytes,
      sample.memoryKills,
      sample.firstMemoryKillSeconds,
    ];
    for (let at = 0; at < values.length; at++) this.bytes.writeDoubleLE(values[at] ?? 0, at * 8);
    try {
      if (this.fd >= 0) writeAt(this.fd, this.bytes, 0);
    } catch {
      // The disk is full.
    }
  }
}

export function readSample(paths: Paths, container: string): Sample | undefined {
  const content = sharedVolume(paths).read(sampleFile(paths, container), SAMPLE_BYTES);
  if (content.kind !== 'content' || content.bytes.length < SAMPLE_BYTES) return undefined;
  const bytes = content.bytes;
  const figure = (index: number): number => {
    const value = bytes.readDoubleLE(index * 8);
    return value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : UNKNOWN;
  };
  return {
    seconds: Math.max(figure(0), 0),
    memoryBytes: figure(1),
    cacheBytes: figure(2),
    peakMemoryBytes: figure(3),
    memoryLimitBytes: figure(4),
    cpuSeconds: figure(5),
    throttledSeconds: figure(6),
    cpuLimitCores: figure(7),
    readBytes: figure(8),
    writtenBytes: figure(9),
    memoryKills: figure(10),
    firstMemoryKillSeconds: figure(11),
  };
}

/** All that is known of a container whose last sign was this sample. */
export function describeSuddenEnd({ seconds, memoryBytes, memoryLimitBytes }: Sample): string {
  const facts = ['killed outright'];
  if (memoryLimitBytes > 0) facts.push(`its memory limit is ${formatMemory(memoryLimitBytes)}`);
  if (seconds >= 1 && memoryBytes >= 0) {
    facts.push(
      `last seen using ${formatMemory(memoryBytes)}, after ${formatElapsed(seconds * 1000)}`,
    );
  }
  return facts.join('; ');
}

function sampleFile(paths: Paths, container: string): string {
  return `${outputsFolder(paths)}/${container}.sample`;
}
