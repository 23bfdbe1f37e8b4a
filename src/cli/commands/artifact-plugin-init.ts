import { parseTemplate, templateText } from '../../channel/template.ts';
import { loadPluginInputs } from '../../init/plugin-inputs.ts';
import { createStoreContext } from '../../stores/settings.ts';
import type { Context } from '../context.ts';
import { listenForEnd } from '../listen.ts';
import { atStart } from '../step-settings.ts';

export async function artifactPluginInit(
  context: Context,
  plugin: string,
  server: string[],
): Promise<void> {
  const { env, paths } = context;
  const signal = listenForEnd(context, `init-artifact-${plugin}`);
  const template = await atStart(() => parseTemplate(templateText(paths, env('ARGO_TEMPLATE'))));
  await loadPluginInputs(template, createStoreContext(context, signal), plugin, server);
}
