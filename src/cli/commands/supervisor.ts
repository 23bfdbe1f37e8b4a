import { messageOf } from '../../base/errors.ts';
import { publishFailure } from '../../channel/status.ts';
import { prepareInitless } from '../../init/init.ts';
import { supervise } from '../../supervisor/supervise.ts';
import type { Context } from '../context.ts';
import { unlessShimDid } from './init.ts';
import { asAuxiliary } from './wait.ts';

export async function supervisor(context: Context): Promise<void> {
  const { env, paths } = context;
  using _span = await unlessShimDid(context, 'runSupervisorContainer', (installer) =>
    prepareInitless(env, paths, installer),
  );
  let hasBegun = false;
  try {
    await asAuxiliary(context, 'supervisor', (step, orders, waiting) => {
      hasBegun = true;
      return supervise(step, env, orders, waiting);
    });
  } catch (error) {
    if (!hasBegun) publishFailure(paths, messageOf(error));
    throw error;
  }
}
