import type { StopSignals } from '../osspecific/platform.ts';
import { system } from '../osspecific/system.ts';
import type { Context } from './context.ts';

/** Makes this process the executor of its container. `container` stands in where no variable names it. */
export function listenAs(context: Context, container: string): StopSignals {
  // Containers of one pod may have different UIDs.
  process.umask(0);
  return system.listen({ ...context, container: context.container || container });
}

/** For a container that only loads. The signal's reason is the error that ends a load. */
export function listenForEnd(context: Context, container: string): AbortSignal {
  const { stop, kill } = listenAs(context, container);
  const end = new AbortController();
  for (const signal of [stop, kill]) {
    signal.addEventListener('abort', () => end.abort(new Error('the pod was told to end')));
  }
  return end.signal;
}
