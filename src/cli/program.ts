import { Command, Option } from 'commander';
import type { Flag } from '../pod/flags.ts';
import { CONNECTION_FLAGS, GENERAL_FLAGS } from '../pod/flags.ts';
import { addArtifactCommands } from './artifact-commands.ts';
import type { Context } from './context.ts';
import { addControlCommands } from './control-commands.ts';
import { addRunCommand } from './run-command.ts';
import { addTemplateCommands } from './template-commands.ts';

/** Each command's code loads only when it runs. */
export function buildProgram(context: () => Context): Command {
  const program = new Command('argoexec')
    .description(
      'An executor for Argo Workflows. Apart from run, control, doctor, verify and version, the controller calls these commands.',
    )
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .showSuggestionAfterError(false)
    .exitOverride();
  for (const flag of GENERAL_FLAGS) program.addOption(toOption(flag));
  for (const flag of CONNECTION_FLAGS)
    program.addOption(toOption(flag).helpGroup('API connection:'));

  addRunCommand(program, context);

  program
    .command('init')
    .description("prepare a step's pod: the template, the script and a copy of argoexec")
    .action(async () => (await import('./commands/init.ts')).init(context()));

  program
    .command('emissary')
    .description("run the user's command, and tell the rest of the pod how it ended")
    .usage('[options] -- <command> [arguments...]')
    .argument('[command...]', 'the command and its arguments')
    .action(async (argv: string[]) =>
      (await import('./commands/emissary.ts')).emissary(context(), argv),
    );

  program
    .command('wait')
    .description("enforce the deadline, save the step's outputs and complete its task result")
    .action(async () => (await import('./commands/wait.ts')).wait(context()));

  program
    .command('kill')
    .description('send a signal to a process')
    .argument('<signal>', 'a number or a name, such as 15 or TERM')
    .argument('<pid>', "a process ID; 1 is this container's executor")
    .action(async (signal: string, pid: string) =>
      (await import('./commands/kill.ts')).kill(context(), signal, pid),
    );

  addArtifactCommands(program, context);
  addTemplateCommands(program, context);
  addControlCommands(program, context);

  program
    .command('version')
    .description('print the version')
    .option('--short', 'print only the first line')
    .action(async (options) => (await import('./commands/version.ts')).version(options));

  return program;
}

function toOption({ name, short, value, help }: Flag): Option {
  const option = new Option(`${short && `-${short}, `}--${name}${value && ` <${value}>`}`, help);
  return option.argParser<string[]>((text, earlier) => collect(value ? text : 'true', earlier));
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Go's flags take `--switch=true` and `--switch=false`, and commander's don't. */
export function withPlainSwitches(args: string[]): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.flatMap((arg, index) => {
    const [name, value] = arg.split('=');
    const isSwitch =
      index < end && CONNECTION_FLAGS.some((flag) => !flag.value && `--${flag.name}` === name);
    if (!isSwitch || name === undefined || (value !== 'true' && value !== 'false')) return [arg];
    return value === 'true' ? [name] : [];
  });
}
