import { existsSync, mkdtempSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { CONTAINER, eventually, needsRoot } from './process.ts';

const ROOT = '/sys/fs/cgroup';

export function needsCgroupV2(t) {
  needsRoot(t);
  const file = `${ROOT}/cgroup.subtree_control`;
  const hasMemory = existsSync(file) && readFileSync(file, 'utf8').includes('memory');
  t.skip(!hasMemory, 'needs cgroup v2: use npm run lab -- cgroup-v2');
}

/**
 * A cgroup v2 group for one container. `files` are its settings, such as `memory.max`. What runs
 * after the words of `prefix` is PID 1 there, and sees the group as /sys/fs/cgroup.
 */
export function containerGroup(t, files) {
  needsCgroupV2(t);
  const folder = mkdtempSync(`${ROOT}/argoexec-test-`);
  const read = (name) => readFileSync(`${folder}/${name}`, 'utf8');
  t.onTestFinished(async () => {
    writeFileSync(`${folder}/cgroup.kill`, '1');
    await eventually('the group to empty', () => read('cgroup.events').includes('populated 0'));
    rmdirSync(folder);
  });
  // The kubelet allows no swap, and makes an OOM kill take the whole container.
  const settings = { 'memory.swap.max': 0, 'memory.oom.group': 1, ...files };
  for (const [name, value] of Object.entries(settings)) {
    writeFileSync(`${folder}/${name}`, String(value));
  }
  const join = ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder];
  const show = ['sh', '-c', 'umount "$0" && mount -t cgroup2 -o ro none "$0" && exec "$@"', ROOT];
  return {
    prefix: [...join, ...CONTAINER, '--cgroup', ...show],
    read,
    /** A count of `memory.events`, such as `oom_kill`. */
    events: (name) => Number(new RegExp(`^${name} (\\d+)`, 'm').exec(read('memory.events'))[1]),
  };
}
