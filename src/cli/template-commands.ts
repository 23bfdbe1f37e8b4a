import type { Command } from 'commander';
import type { Context } from './context.ts';

export function addTemplateCommands(program: Command, context: () => Context): void {
  program
    .command('resource')
    .description("carry out a resource template's action, and wait for its conditions")
    .argument('<action>', 'get, create, apply, delete, replace or patch')
    .action(async (action: string) =>
      (await import('./commands/resource.ts')).resource(context(), action),
    );

  program
    .command('data')
    .description("list and transform a data template's source")
    .argument('[json]', 'ignored, since the template has the same')
    .action(async () => (await import('./commands/data.ts')).data(context()));

  const agent = program.command('agent').description("run a workflow's HTTP and plugin templates");
  agent
    .command('init')
    .description('write a token for each executor plugin')
    .action(async () => (await import('./commands/agent-init.ts')).agentInit(context()));
  agent
    .command('main')
    .description("run the tasks of the workflow's task set until it completes")
    .action(async () => (await import('./commands/agent.ts')).agentMain(context()));
}
