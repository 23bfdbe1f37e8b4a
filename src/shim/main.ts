// The static program: what runs in users' images, and the start of `init` and `supervisor`.
// It starts the Node program for all the rest.
import { ownEnvironment as env } from '../base/environment.ts';
import type { Log } from '../base/log.ts';
import { createLog } from '../base/log.ts';
import { VERSION } from '../base/version.ts';
import { keepTemplateInVariable } from '../channel/template.ts';
import { runEmissary } from '../emissary/emissary.ts';
import { runPluginSidecar } from '../emissary/plugin-sidecar.ts';
import { readEmissarySettings } from '../emissary/settings.ts';
import { prepareInitless, runInit } from '../init/init.ts';
import { killOnLinux } from '../kill/linux.ts';
import { parseKillOrder } from '../kill/order.ts';
import { rawArguments } from '../osspecific/linux/arguments.ts';
import { createLinuxHost, linuxInstaller } from '../osspecific/linux/host.ts';
import type { Paths } from '../pod/paths.ts';
import { podPaths } from '../pod/paths.ts';
import { reportFailure } from '../pod/termination-log.ts';
import { beginSpan } from '../tracing/begin-span.ts';
import type { CommandLine } from './command-line.ts';
import { notOurCommand, parseCommandLine } from './command-line.ts';
import { findFullProgram, launch, launchResource } from './launch.ts';

const OWN_COMMANDS = ['init', 'supervisor', 'emissary', 'artifact-plugin-sidecar', 'kill'];
const USAGE = `Usage: argoexec init | emissary -- COMMAND [ARGUMENT...] | kill SIGNAL PID | version

This is the small copy of argoexec that runs in a step's containers.
The executor's image has every command, and the full help.`;

function main(): number {
  const all = rawArguments();
  const line = parseCommandLine(all);
  const paths = podPaths(line.flags.get('root') ?? '', env('ARGO_CONTAINER_NAME'));
  let log = createLog('info', 'text');
  try {
    const isOwn = OWN_COMMANDS.includes(line.command) && !line.wantsHelp;
    const fullProgram = isOwn ? [] : findFullProgram(paths);
    if (line.command === 'wait') keepTemplateInVariable(paths);
    if (fullProgram.length > 0 && line.command === 'resource')
      return launchResource(fullProgram, all);
    if (fullProgram.length > 0) return launch(fullProgram, all);
    // `init` leaves a copy of the Node program only if it finds an input for a plugin to load.
    if (line.command === 'artifact-plugin-init' && !line.wantsHelp) return 0;
    if (!isOwn) return describeSelf(line);
    log = createLog(
      line.flags.get('loglevel') ?? 'info',
      line.flags.get('log-format') ?? 'text',
      env,
    );
    if (line.mistake !== '') throw new Error(line.mistake);
    return runOwnCommand(line, all, paths, log);
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    return reportFailure(error, log, paths, line.command === 'kill');
  }
}

function runOwnCommand(line: CommandLine, all: Buffer[], paths: Paths, log: Log): number {
  // Containers of one pod may have different UIDs.
  process.umask(0);
  if (line.command === 'emissary' || line.command === 'artifact-plugin-sidecar') {
    const settings = readEmissarySettings(env, paths);
    const emissary = { host: createLinuxHost(env('PATH')), paths, settings, log };
    if (line.command === 'emissary') return runEmissary(emissary, line.operands);
    return runPluginSidecar(emissary, line.operands);
  }
  const words = line.operands.map((operand) => operand.toString());
  if (line.command === 'kill') {
    if (words.length !== 2) throw new Error('kill takes a SIGNAL and a PID, as in: kill 15 1');
    killOnLinux(parseKillOrder(words[0] ?? '', words[1] ?? ''), paths);
    return 0;
  }
  if (words.length > 0) throw new Error(`${line.command} takes no arguments`);
  return preparePod(line.command, all, paths);
}

/** Does what needs no Node, so that a pod without input artifacts never waits for it. */
function preparePod(command: string, all: Buffer[], paths: Paths): number {
  const span = beginSpan(
    command === 'init' ? 'runInitContainer' : 'runSupervisorContainer',
    env,
    paths,
  );
  try {
    const start = Date.now();
    const prepare = command === 'init' ? runInit : prepareInitless;
    const template = prepare(env, paths, linuxInstaller);
    span.recordChild('stageFiles', start);
    if (command === 'init' && template.inputArtifacts.length === 0) return 0;
    const fullProgram = findFullProgram(paths);
    if (fullProgram.length > 0) return launch(fullProgram, all);
    throw new Error(`this small copy of argoexec can't do the rest of ${command}`);
  } finally {
    span.close();
  }
}

function describeSelf(line: CommandLine): number {
  if (line.wantsHelp || line.command === '') console.log(USAGE);
  else if (line.command === 'version') console.log(`argoexec: v${VERSION}`);
  else throw notOurCommand(line.command);
  return 0;
}

process.exit(main());
