import { loadInputs } from '../artifacts/load/load.ts';
import { withArchivedCopy } from '../channel/own-log.ts';
import { system } from '../osspecific/system.ts';
import type { Template } from '../pod/template.ts';
import type { Context } from './context.ts';

/** Plugins' inputs are left to `artifact-plugin-init`, which needs a copy of this program. */
export async function loadForInit(context: Context, template: Template): Promise<void> {
  const { paths, env } = context;
  const signal = listenForEnd(context, 'init');
  const log = withArchivedCopy(context, template, 'init');
  let needsCopy = false;
  await loadInputs(
    template,
    { paths, env, log, signal },
    {
      wants({ type }) {
        needsCopy ||= type === 'plugin';
        return type !== 'plugin';
      },
    },
  );
  if (needsCopy)
    (await import('../osspecific/linux/make-portable-copy.ts')).makePortableCopy(paths);
}

/** Its reason is the error that ends a load. */
export function listenForEnd(context: Context, container: string): AbortSignal {
  // Containers of one pod may have different UIDs.
  process.umask(0);
  const { stop, kill } = system.listen({ ...context, container: context.container || container });
  const end = new AbortController();
  for (const order of [stop, kill]) {
    order.addEventListener('abort', () => end.abort(new Error('the pod was told to end')));
  }
  return end.signal;
}
