import { messageOf } from '../../base/errors.ts';
import { publishFailure } from '../../channel/status.ts';
import { prepareInitless } from '../../init/init.ts';
import { supervise } from '../../supervisor/supervise.ts';
import type { Context } from '../context.ts';
import { unlessShimDid } from './init.ts';
import { startWaiting } from './wait.ts';

export async function supervisor(context: Context): Promise<void> {
  const { env, paths } = context;
  using _span = await unlessShimDid(context, 'runSupervisorContainer', (installer) =>
    prepareInitless(env, paths, installer),
  );
  let hasBegun = false;
  try {
    await startWaiting(context, 'supervisor', (step, result, signals) => {
      hasBegun = true;
      return supervise(step, result, signals);
    });
  } catch (error) {
    if (!hasBegun) publishFailure(paths, messageOf(error));
    throw error;
  }
}
