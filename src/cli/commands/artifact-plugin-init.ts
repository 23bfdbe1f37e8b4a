import { spawn } from 'node:child_process';
import { loadInputs } from '../../artifacts/load/load.ts';
import { pluginNameOf, socketFolder } from '../../artifacts/plugin/plugin.ts';
import { quote, reasonOf } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { LAUNCHER_VARIABLE } from '../../pod/programs.ts';
import { parseTemplate, templateText } from '../../pod/template-source.ts';
import { checkContainerName } from '../../pod/template.ts';
import type { Context } from '../context.ts';
import { listenForEnd } from '../inputs.ts';
import { atStart } from '../step-settings.ts';

/** Runs a plugin's server for as long as it takes to load that plugin's inputs. */
export async function artifactPluginInit(
  context: Context,
  plugin: string,
  [program = '', ...args]: string[],
): Promise<void> {
  const { env, paths, log } = context;
  const told = listenForEnd(context, `init-artifact-${plugin}`);
  const template = await atStart(() => parseTemplate(templateText(paths, env('ARGO_TEMPLATE'))));
  makeFolder(socketFolder(paths, checkContainerName('--plugin-name', plugin)));

  const gone = new AbortController();
  const fail = (how: string): void => gone.abort(new Error(`its server ${quote(program)} ${how}`));
  const server = spawn(program, args, {
    stdio: 'inherit',
    env: { ...process.env, [LAUNCHER_VARIABLE]: undefined },
  });
  server.on('error', (error) => fail(`could not start: ${reasonOf(error)}`));
  server.on('exit', (code, signal) => fail(`ended with ${signal ?? `exit code ${code}`}`));
  try {
    const signal = AbortSignal.any([told, gone.signal]);
    await loadInputs(
      template,
      { paths, env, log, signal },
      {
        wants: (location) => location.type === 'plugin' && pluginNameOf(location) === plugin,
      },
    );
  } finally {
    server.kill('SIGKILL');
  }
}
