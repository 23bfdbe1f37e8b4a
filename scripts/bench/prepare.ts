// Installs what the benchmarks compare with. It runs outside the lab, whose network reaches no mirror.
import { s5cmdProgram } from '../../test/support/stores/tools.ts';
import { requirePackages } from '../build/tools.ts';

requirePackages(['linux-perf', 'rclone', 'tini']);
await s5cmdProgram();
