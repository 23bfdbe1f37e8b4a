// A pod's cgroup is also charged for runc setting its containers up. Only samples can tell the two apart.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { BUILD, requireProgram, run } from '../build/tools.ts';

const SAMPLES = join(BUILD, 'bench-samples.perf');
const NOT_THE_EXECUTOR = /^(runc.*|pause|true|sh|sleep|cmp|diff)$/;

/** CPU time that one thread's name spent in one library, or in the kernel. */
export interface Use {
  ms: number;
  program: string;
  library: string;
  cgroup: string;
}

/** Samples the machine, once a millisecond, while `work` runs. */
export async function profiled<T>(work: () => Promise<T>): Promise<{ result: T; uses: Use[] }> {
  requireProgram('perf', 'linux-perf');
  const options = '-qaN --all-cgroups -e cpu-clock -F 1000'.split(' ');
  // perf starts `cat` once it records, and ends with it.
  const perf = spawn('perf', ['record', ...options, '-o', SAMPLES, 'cat'], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const closed = once(perf, 'close');
  try {
    perf.stdin.on('error', () => {}).write('\n');
    await Promise.race([once(perf.stdout, 'data'), closed]);
    if (perf.exitCode !== null) throw new Error("perf can't sample this machine");
    const result = await work();
    perf.stdin.end();
    await closed;
    const report = run('perf', [
      'report',
      '-i',
      SAMPLES,
      ...'-qn -t; -F sample,comm,dso,cgroup'.split(' '),
    ]);
    const uses = report.split('\n').map((line) => {
      const [count, program = '', library = '', cgroup = ''] = line
        .split(';')
        .map((cell) => cell.trim());
      return { ms: Number(count), program, library, cgroup };
    });
    return { result, uses };
  } finally {
    perf.stdin.end();
    rmSync(SAMPLES, { force: true });
  }
}

export function executorUses(uses: Use[], podUid: string): Use[] {
  return uses.filter(
    ({ cgroup, program }) => cgroup.includes(podUid) && !NOT_THE_EXECUTOR.test(program),
  );
}

/** The executor's share of a pod's CPU time. */
export function executorShare(uses: Use[], podUid: string): number {
  const all = totalMs(uses.filter(({ cgroup }) => cgroup.includes(podUid)));
  if (all === 0) throw new Error('perf has no samples from the cgroup of a pod');
  return totalMs(executorUses(uses, podUid)) / all;
}

export function totalMs(uses: Use[]): number {
  return uses.reduce((sum, { ms }) => sum + ms, 0);
}
