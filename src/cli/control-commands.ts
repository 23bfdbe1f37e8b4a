import type { Command } from 'commander';
import type { Context } from './context.ts';

export function addControlCommands(program: Command, context: () => Context): void {
  program
    .command('doctor')
    .description("say what would go wrong for a namespace's steps, with read access only")
    .option('--image <name>', 'the executor image to switch to (default: the present one)')
    .option('--service-account <name>', "the steps' account (default: those that workflows use)")
    .option('--controller-namespace <name>', "where Argo's controller is (default: found)")
    .option('-o, --output <format>', 'table or json', 'table')
    .action(async (options) => (await import('./commands/doctor.ts')).doctor(context(), options));

  program
    .command('verify')
    .description("run small workflows on an image and on the cluster's own executor, and compare")
    .requiredOption('--image <name>', 'the executor image to switch to')
    .option('--step-image <name>', 'a BusyBox that the nodes can pull (default: busybox:1.37)')
    .option('--service-account <name>', "the steps' account (default: the controller's choice)")
    .option('--instance-id <id>', "the controller's instanceID, if it has one")
    .option('--windows', 'run on Windows nodes')
    .option('--only <checks>', 'the names of the checks to run, between commas')
    .option('--no-compare', 'run the checks on the image alone, in half the time')
    .option('--keep', 'spare the workflows that failed, and their objects')
    .option('--timeout <duration>', 'how long one workflow may take', '5m')
    .option('-o, --output <format>', 'table or json', 'table')
    .action(async (options) => (await import('./commands/verify.ts')).verify(context(), options));

  // `verify` runs this one in a pod.
  program
    .command('verify-purge', { hidden: true })
    .argument('<prefix...>', 'of the keys to delete')
    .option('--spare <text...>', 'keep the keys that contain it', [])
    .action(async (prefixes: string[], options) =>
      (await import('./commands/verify-purge.ts')).verifyPurge(context(), prefixes, options.spare),
    );

  const control = program
    .command('control')
    .description("change a running workflow from an operator's machine, and clear what is stuck");
  const add = (name: string, description: string): Command =>
    control
      .command(name)
      .description(description)
      .option('--pod <name>', 'only the step that has this pod')
      .option('-o, --output <format>', 'table or json', 'table');
  const patience = 'how long to wait for a pod to end, beyond its grace period';

  add('deadline', 'give running steps a new deadline')
    .usage('[options] [workflow] <when>')
    .argument('[workflow]', 'may be left out with --pod')
    .argument('[when]', 'from now, as in +2h; a time, as in 2030-01-02T15:04:05Z; or none')
    .option('--timeout <duration>', 'how long to wait for a Pending pod to start', '30s')
    .action(async (first: string | undefined, second: string | undefined, options) =>
      (await import('./commands/control.ts')).deadline(context(), first, second, options),
    );

  for (const [name, strategy, description] of [
    ['stop', 'Stop', 'end the steps, saving their outputs, and let exit handlers run'],
    ['terminate', 'Terminate', 'end the steps and exit handlers, saving their outputs'],
  ] as const) {
    add(name, description)
      .argument('[workflow]', 'may be left out with --pod')
      .option('--timeout <duration>', patience, '5m')
      .action(async (workflow: string | undefined, options) =>
        (await import('./commands/control.ts')).shutdown(context(), strategy, workflow, options),
      );
  }

  add('sweep', 'find what is stuck, and say why')
    .argument('[workflow]', 'default: every workflow of the namespace')
    .option('--fix', 'also mend it')
    .option('--older-than <duration>', 'how long a pod may linger before it counts as stuck', '5m')
    .option('--timeout <duration>', patience, '2m')
    .action(async (workflow: string | undefined, options) =>
      (await import('./commands/control.ts')).sweep(context(), workflow, options),
    );

  add('paused', 'list the steps that stay for a look inside, as after pause-on-failure')
    .argument('[workflow]', 'default: every workflow of the namespace')
    .action(async (workflow: string | undefined, options) =>
      (await import('./commands/control.ts')).paused(context(), workflow, options),
    );

  // The other commands exec these in a pod's `wait` container.
  control
    .command('read-pauses', { hidden: true })
    .argument('<container...>')
    .action(async (containers: string[]) =>
      (await import('./commands/control-hand-over.ts')).printPauses(context(), containers),
    );
  control
    .command('hand-over', { hidden: true })
    .argument('<value>', "the execution annotation's value")
    .option('--replaces <value>', 'its value until now', '')
    .action(async (value: string, options) =>
      (await import('./commands/control-hand-over.ts')).handOverToMonitor(
        context(),
        value,
        options,
      ),
    );
}
