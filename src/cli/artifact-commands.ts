import type { Command } from 'commander';
import type { Context } from './context.ts';

export function addArtifactCommands(program: Command, context: () => Context): void {
  program
    .command('supervisor')
    .description('do the work of init and wait in a pod that has no init container')
    .action(async () => (await import('./commands/supervisor.ts')).supervisor(context()));

  program
    .command('artifact')
    .description('work on stored artifacts')
    .command('delete')
    .description("delete the artifacts that a garbage collection pod's tasks name")
    .action(async () => (await import('./commands/artifact-delete.ts')).deleteArtifacts(context()));

  program
    .command('artifact-plugin-init')
    .description("start an artifact plugin's server, and load that plugin's inputs")
    .requiredOption('--plugin-name <name>', "the plugin's name")
    .argument('<command...>', "the server's command and its arguments")
    .action(async (argv: string[], { pluginName }) =>
      (await import('./commands/artifact-plugin-init.ts')).artifactPluginInit(
        context(),
        pluginName,
        argv,
      ),
    );

  program
    .command('artifact-plugin-sidecar')
    .description("run an artifact plugin's server until the step's outputs are saved")
    .argument('<command...>', "the server's command and its arguments")
    .action(async (argv: string[]) =>
      (await import('./commands/artifact-plugin-sidecar.ts')).artifactPluginSidecar(
        context(),
        argv,
      ),
    );
}
