import { runEmissary } from '../../emissary/emissary.ts';
import { readEmissarySettings } from '../../emissary/settings.ts';
import { system } from '../../osspecific/system.ts';
import type { Context } from '../context.ts';

export async function emissary(context: Context, argv: string[]): Promise<void> {
  const { args, env, paths, log } = context;
  const tools = await system.takeOver(args, env);
  const settings = readEmissarySettings(env, paths);
  const command = argv.map((argument) => Buffer.from(argument));
  // Node takes a signed 32-bit code, and Windows reads it back as unsigned.
  process.exitCode =
    runEmissary({ host: tools.createHost(context), paths, settings, log }, command) | 0;
}
