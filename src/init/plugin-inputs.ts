import { spawn } from 'node:child_process';
import { loadInputs } from '../artifacts/load/load.ts';
import { pluginNameOf, socketFolder } from '../artifacts/plugin/plugin.ts';
import { quote, reasonOf } from '../base/errors.ts';
import { makeFolder } from '../base/files.ts';
import { LAUNCHER_VARIABLE } from '../pod/programs.ts';
import type { Template } from '../pod/template.ts';
import { checkContainerName } from '../pod/template.ts';
import type { StoreContext } from '../stores/store.ts';

/** Runs a plugin's server for as long as it takes to load that plugin's inputs. */
export async function loadPluginInputs(
  template: Template,
  context: StoreContext,
  plugin: string,
  [program = '', ...args]: string[],
): Promise<void> {
  makeFolder(socketFolder(context.paths, checkContainerName('--plugin-name', plugin)));

  const gone = new AbortController();
  const fail = (how: string): void => gone.abort(new Error(`its server ${quote(program)} ${how}`));
  const server = spawn(program, args, {
    stdio: 'inherit',
    env: { ...process.env, [LAUNCHER_VARIABLE]: undefined },
  });
  server.on('error', (error) => fail(`could not start: ${reasonOf(error)}`));
  server.on('exit', (code, signal) => fail(`ended with ${signal ?? `exit code ${code}`}`));
  try {
    const signal = AbortSignal.any([context.signal, gone.signal]);
    await loadInputs(
      template,
      { ...context, signal },
      {
        wants: (location) => location.type === 'plugin' && pluginNameOf(location) === plugin,
      },
    );
  } finally {
    server.kill('SIGKILL');
  }
}
