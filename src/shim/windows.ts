// The small program that runs in users' images on Windows. `init` is the Node program's work there.
import { ownEnvironment as env } from '../base/environment.ts';
import type { Log } from '../base/log.ts';
import { createLog } from '../base/log.ts';
import { VERSION } from '../base/version.ts';
import { runEmissary } from '../emissary/emissary.ts';
import { runPluginSidecar } from '../emissary/plugin-sidecar.ts';
import { readEmissarySettings } from '../emissary/settings.ts';
import { parseKillOrder } from '../kill/order.ts';
import { killOnWindows } from '../kill/windows.ts';
import { createWindowsHost } from '../osspecific/windows/host.ts';
import { listProcesses, rawArguments, shimMeans } from '../osspecific/windows/in-shim.ts';
import type { Paths } from '../pod/paths.ts';
import { podPaths } from '../pod/paths.ts';
import { reportFailure } from '../pod/termination-log.ts';
import type { CommandLine } from './command-line.ts';
import { notOurCommand, parseCommandLine } from './command-line.ts';

const USAGE = `Usage: argoexec emissary -- COMMAND [ARGUMENT...] | kill SIGNAL PID | version

This is the small copy of argoexec that runs in a step's containers.
The executor's image has every command, and the full help.`;

function main(): number {
  const line = parseCommandLine(rawArguments());
  const paths = podPaths(line.flags.get('root') ?? '', env('ARGO_CONTAINER_NAME'));
  let log = createLog('info', 'text');
  try {
    if (line.wantsHelp || line.command === '') console.log(USAGE);
    else if (line.command === 'version') console.log(`argoexec: v${VERSION}`);
    // `init` installs the Node program in our place if it finds an input for a plugin to load.
    else if (line.command !== 'artifact-plugin-init') {
      log = createLog(
        line.flags.get('loglevel') ?? 'info',
        line.flags.get('log-format') ?? 'text',
        env,
      );
      if (line.mistake !== '') throw new Error(line.mistake);
      return run(line, paths, log);
    }
    return 0;
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    return reportFailure(error, log, paths, line.command === 'kill');
  }
}

function run({ command, operands }: CommandLine, paths: Paths, log: Log): number {
  const place = { paths, container: env('ARGO_CONTAINER_NAME'), env };
  if (command === 'emissary' || command === 'artifact-plugin-sidecar') {
    const settings = readEmissarySettings(env, paths);
    const emissary = { host: createWindowsHost(shimMeans, place), paths, settings, log };
    if (command === 'emissary') return runEmissary(emissary, operands);
    return runPluginSidecar(emissary, operands);
  }
  if (command !== 'kill') throw notOurCommand(command);
  const words = operands.map((operand) => operand.toString());
  if (words.length !== 2) throw new Error('kill takes a SIGNAL and a PID, as in: kill 15 1');
  const access = { signs: shimMeans.signs, loadSyscalls: () => shimMeans.sys, listProcesses };
  killOnWindows(parseKillOrder(words[0] ?? '', words[1] ?? ''), place, access);
  return 0;
}

// Windows reads a signed 32-bit code back as unsigned.
process.exit(main() | 0);
