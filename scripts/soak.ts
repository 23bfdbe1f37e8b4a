// Usage: npm run soak [-- --steps N --transfers N --seed N --only FILE]
import { parseArgs } from 'node:util';
import { buildLinux } from './build/linux.ts';
import { isRoot, runScript } from './build/tools.ts';
import { runShown } from './lab.ts';

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      steps: { type: 'string', default: '1000' },
      transfers: { type: 'string', default: '10000' },
      seed: { type: 'string', default: '1' },
      only: { type: 'string', default: '' },
    },
  });
  if (!isRoot()) throw new Error('the soak needs root, to give each container a PID namespace');
  await buildLinux();
  const env = {
    ...process.env,
    SOAK_STEPS: values.steps,
    SOAK_TRANSFERS: values.transfers,
    SOAK_SEED: values.seed,
  };
  process.exitCode = runShown(['vitest', 'run', '--project=soak', values.only], env);
});
