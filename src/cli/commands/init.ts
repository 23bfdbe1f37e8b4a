import { noteLoadingTime } from '../../channel/notes.ts';
import { withArchivedCopy } from '../../channel/own-log.ts';
import { sealTemplate } from '../../channel/template.ts';
import { readInitSettings, runInit } from '../../init/init.ts';
import type { Installer } from '../../osspecific/host.ts';
import { system } from '../../osspecific/system.ts';
import { LAUNCHER_VARIABLE } from '../../pod/programs.ts';
import { createStoreContext } from '../../stores/settings.ts';
import { beginSpan } from '../../tracing/begin-span.ts';
import { configMapReader } from '../config-map.ts';
import type { Context } from '../context.ts';
import { listenForEnd } from '../listen.ts';

export async function init(context: Context): Promise<void> {
  const { env, paths } = context;
  system.checkPod?.(readInitSettings(env, paths).template, context);
  using _span = await unlessShimDid(context, 'runInitContainer', (installer) =>
    runInit(env, paths, installer),
  );
  const { template, templateText, features } = readInitSettings(env, paths);
  if (template.inputArtifacts.length === 0) return;
  const signal = listenForEnd(context, 'init');
  const log = features.executorLogs ? withArchivedCopy(context.log, paths, 'init') : context.log;
  const { loadForInit } = await import('../../init/inputs.ts');
  const startedAt = performance.now();
  const stores = createStoreContext({ paths, env, log }, signal);
  await loadForInit(template, { ...stores, readConfigMap: configMapReader(context) });
  // A store's Secret may have been renewed during a long download.
  sealTemplate(templateText, paths, env);
  if (features.stats) noteLoadingTime(paths, startedAt);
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
