import { loadInputs } from '../artifacts/load/load.ts';
import { system } from '../osspecific/system.ts';
import type { Template } from '../pod/template.ts';
import type { StoreContext } from '../stores/store.ts';

/** Plugins' inputs are left to `artifact-plugin-init`, which needs a copy of this program. */
export async function loadForInit(template: Template, context: StoreContext): Promise<void> {
  let needsCopy = false;
  await loadInputs(template, context, {
    wants({ type }) {
      needsCopy ||= type === 'plugin';
      return type !== 'plugin';
    },
  });
  if (needsCopy) await system.shareFullProgram(context.paths);
}
