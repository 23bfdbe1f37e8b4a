import { stopPluginSidecars } from '../../channel/plugin-sidecars.ts';
import { collectGarbage } from '../../gc/collect.ts';
import { Deleter } from '../../gc/deleter.ts';
import { system } from '../../osspecific/system.ts';
import { MAIN } from '../../pod/template.ts';
import { openApi, readRetryLimitMs } from '../api-settings.ts';
import type { Context } from '../context.ts';

/** `argoexec artifact delete`, the command of the controller's garbage collection pods. */
export async function deleteArtifacts(context: Context): Promise<void> {
  const { env, log, paths } = context;
  // Despite its name, this is a hash.
  const podHash = env('ARGO_ARTIFACT_POD_NAME');
  if (podHash === '') {
    throw new Error(
      'ARGO_ARTIFACT_POD_NAME is not set: this command runs only in an artifact GC pod',
    );
  }
  const { stop } = system.listen({ ...context, container: context.container || MAIN });
  try {
    const deleter = new Deleter({ env, log, paths, signal: stop });
    const api = await openApi(context);
    await collectGarbage({ api, deleter, log, retryLimitMs: readRetryLimitMs(env) }, podHash);
  } finally {
    stopPluginSidecars(paths, env);
  }
}
