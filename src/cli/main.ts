import { CommanderError } from 'commander';
import { EXIT_ERROR, exitCodeOf } from '../pod/exit-codes.ts';
import { LAUNCHER_VARIABLE, NEWER_CONTROLLER } from '../pod/programs.ts';
import { reportFailure } from '../pod/termination-log.ts';
import { hasTraceEndpoint } from '../tracing/record.ts';
import { bareContext, readContext } from './context.ts';
import { buildProgram, withPlainSwitches } from './program.ts';

/** These run outside pods, which have no termination log, and for a person, who needs no chatter. */
const FOR_PEOPLE = ['run', 'control', 'doctor', 'verify', 'version', 'help', ''];

let context = bareContext();
let commandName = '';
let finishTrace = async (): Promise<void> => {};

const program = buildProgram(() => context).hook('preSubcommand', async (_program, command) => {
  commandName = command.name();
  context = readContext(program, FOR_PEOPLE.includes(commandName) ? 'warn' : 'info');
  if (FOR_PEOPLE.includes(commandName)) acceptSignals();
  else if (hasTraceEndpoint(context.env)) {
    finishTrace = (await import('./tracing.ts')).traceCommand(commandName, context);
  }
});

/** The shim holds signals back until it is told. A person's command is simply ended by them. */
function acceptSignals(): void {
  if (context.env(LAUNCHER_VARIABLE) === String(process.ppid)) process.kill(process.ppid, 'SIGURG');
}

function fail(thrown: unknown): never {
  if (thrown instanceof CommanderError && thrown.code.startsWith('commander.help')) {
    process.exit(thrown.exitCode === 0 || context.args.length === 0 ? 0 : EXIT_ERROR);
  }
  const error = asError(thrown);
  if (isForController()) {
    process.exit(reportFailure(error, context.log, context.paths, commandName === 'kill'));
  }
  context.log.fatal(error.message);
  process.exit(exitCodeOf(error));
}

/** A command that we lack has no name here, so only the pod's variables tell who asked for it. */
function isForController(): boolean {
  if (commandName !== '') return !FOR_PEOPLE.includes(commandName);
  return context.container !== '' || context.env('ARGO_POD_NAME') !== '';
}

function asError(thrown: unknown): Error {
  if (thrown instanceof CommanderError) {
    // The value of a mistyped flag may be a secret.
    const message = thrown.message
      .replace(/^error: /, '')
      .replace(/(unknown option '[^=]*)=.*'/s, "$1'");
    const isUnknown = thrown.code === 'commander.unknownCommand';
    return new Error(isUnknown && isForController() ? `${message}; ${NEWER_CONTROLLER}` : message);
  }
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

process.on('uncaughtException', fail);
// No idle connection or stray timer may keep a pod alive.
program
  .parseAsync(withPlainSwitches(context.args), { from: 'user' })
  .finally(() => finishTrace())
  .then(() => process.exit(), fail);
