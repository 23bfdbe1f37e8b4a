import { readInitSettings, runInit } from '../../init/init.ts';
import type { Installer } from '../../osspecific/host.ts';
import { system } from '../../osspecific/system.ts';
import { LAUNCHER_VARIABLE } from '../../pod/programs.ts';
import { beginSpan } from '../../tracing/begin-span.ts';
import type { Context } from '../context.ts';

export async function init(context: Context): Promise<void> {
  const { env, paths } = context;
  using _span = await unlessShimDid(context, 'runInitContainer', (installer) =>
    runInit(env, paths, installer),
  );
  const { template } = readInitSettings(env, paths);
  if (template.inputArtifacts.length === 0) return;
  await (await import('../inputs.ts')).loadForInit(context, template);
}

/** Lays the pod out, unless the shim has done that and then started us. Disposal ends the span. */
export async function unlessShimDid(
  { args, env, paths }: Context,
  spanName: string,
  layOut: (installer: Installer) => void,
): Promise<Disposable | undefined> {
  if (env(LAUNCHER_VARIABLE) === String(process.ppid)) return undefined;
  const { installer } = await system.takeOver(args, env);
  const span = beginSpan(spanName, env, paths);
  const start = Date.now();
  layOut(installer);
  span.recordChild('stageFiles', start);
  return { [Symbol.dispose]: () => span.close() };
}
