// A pod's cgroup is also charged for runc setting its containers up. Only samples can tell the two apart.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { BUILD, requireProgram, run } from '../build/tools.ts';

const SAMPLES = join(BUILD, 'bench-samples.perf');
const NOT_THE_EXECUTOR = /^(runc.*|pause|true)$/;

/** Samples the machine while `work` runs. `shareOf` tells the executor's share of a pod's CPU time. */
export async function profiled<T>(
  work: () => Promise<T>,
): Promise<{ result: T; shareOf: (podUid: string) => number }> {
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
      ...'-qn -t; -F sample,comm,cgroup'.split(' '),
    ]);
    const lines = report.split('\n').map((line) => line.split(';').map((cell) => cell.trim()));
    return { result, shareOf: (uid) => executorShare(lines, uid) };
  } finally {
    perf.stdin.end();
    rmSync(SAMPLES, { force: true });
  }
}

function executorShare(lines: string[][], podUid: string): number {
  let [own, all] = [0, 0];
  for (const [count, program, cgroup] of lines) {
    if (!cgroup?.includes(podUid)) continue;
    all += Number(count);
    if (!NOT_THE_EXECUTOR.test(program)) own += Number(count);
  }
  if (all === 0) throw new Error('perf has no samples from the cgroup of a pod');
  return own / all;
}
