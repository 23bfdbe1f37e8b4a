import { runPluginSidecar } from '../../emissary/plugin-sidecar.ts';
import { readEmissarySettings } from '../../emissary/settings.ts';
import { system } from '../../osspecific/system.ts';
import type { Context } from '../context.ts';

export async function artifactPluginSidecar(context: Context, argv: string[]): Promise<void> {
  const { args, env, paths, log } = context;
  const host = (await system.takeOver(args, env)).createHost(context);
  const command = argv.map((argument) => Buffer.from(argument));
  runPluginSidecar({ host, paths, log, settings: readEmissarySettings(env, paths) }, command);
}
