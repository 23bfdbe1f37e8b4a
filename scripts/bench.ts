// Usage: npm run bench [-- PART [FILTER]]. See docs/performance.md.
import { buildLinux } from './build/linux.ts';
import { PROJECT, run, runScript } from './build/tools.ts';
import { prepareWindowsTests } from './build/windows-tests.ts';
import { obstacleToLab, runShown, withLab } from './lab.ts';

const MAIN = ['node', 'scripts/bench/main.ts', ...process.argv.slice(2)];

await runScript(async () => {
  if (process.argv[2] === 'windows') {
    await (
      await prepareWindowsTests()
    ).wineInstalled;
    process.exitCode = runShown(MAIN);
    return;
  }
  const obstacle = obstacleToLab();
  if (obstacle) throw new Error(obstacle);
  if (!process.env.UPSTREAM_ARGOEXEC_BIN)
    throw new Error("set UPSTREAM_ARGOEXEC_BIN to the path of Argo's own argoexec");
  run('node', ['scripts/bench/prepare.ts'], { cwd: PROJECT });
  run('node', ['scripts/bench/installs.ts', ...process.argv.slice(2)], { cwd: PROJECT });
  await withLab(await buildLinux(), (prefix) => {
    process.exitCode = runShown([...prefix, ...MAIN]);
  });
});
