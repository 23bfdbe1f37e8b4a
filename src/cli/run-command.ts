import type { Command } from 'commander';
import type { Context } from './context.ts';

export function addRunCommand(program: Command, context: () => Context): void {
  const run = program
    .command('run')
    .description('run one step on this machine, with no cluster, and print its task result')
    .argument(
      '<file>',
      'a Workflow, a WorkflowTemplate or a bare template, in YAML or JSON; - is stdin',
    )
    .action(async (file: string, options) =>
      (await import('./commands/run.ts')).run(context(), file, options),
    );
  const repeated = (flags: string, help: string): Command =>
    run.option(flags, `${help}; may be repeated`, (value: string, earlier: string[] = []) => [
      ...earlier,
      value,
    ]);

  run.option('--template <name>', 'the template to run (default: the entrypoint)');
  run.option('--task <name>', 'one task of a DAG or steps template, with its arguments');
  repeated(
    '-f, --file <path>',
    'a file or folder with the WorkflowTemplates and ConfigMaps that it names',
  );
  repeated('-p, --parameter <name=value>', 'a workflow or input parameter');
  run.option('--parameter-file <file>', 'parameters by name, in YAML or JSON');
  repeated('--set <name=value>', 'any variable, such as item or tasks.a.outputs.result');
  run.option('--secrets-dir <folder>', 'holds the Secrets, each key at NAME/KEY');
  repeated('--artifact <name=path>', 'a file or folder to use as an input artifact');
  run.option('--artifact-dir <folder>', 'stands in for the artifact repository', 'artifacts');
  run.option('--deadline <duration>', 'stop the step after this long, as in 30s');
  run.option('--container', 'run the step in its own image');
  run.option('--engine <program>', 'what --container uses (default: podman, or else docker)');
  repeated('--volume <name=folder>', 'a folder to mount as this volume, with --container');
}
