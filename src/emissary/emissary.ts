import { existsSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { makeFolder } from '../base/files.ts';
import type { Log } from '../base/log.ts';
import { announceStart, publishExit, signPath } from '../channel/life.ts';
import type { Host } from '../osspecific/host.ts';
import { exitCodeOf, exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder, outputsFolder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { dependenciesOf, MAIN, mainNames } from '../pod/template.ts';
import { withOffloadedArguments } from './arguments.ts';
import { Capture } from './capture.ts';
import { Courier } from './courier.ts';
import { awaitDependencies } from './dependencies.ts';
import { HandOver } from './hand-over.ts';
import { Inbox } from './inbox.ts';
import { awaitSupervisor, linkInputs } from './initless.ts';
import type { Outcome } from './retries.ts';
import { ended, runWithRetries } from './retries.ts';
import type { EmissarySettings } from './settings.ts';

export interface Emissary {
  host: Host;
  paths: Paths;
  settings: EmissarySettings;
  log: Log;
}

/** Runs the user's command and gives its exit code. Whatever happens, an exit code is published. */
export function runEmissary(emissary: Emissary, argv: Buffer[]): number {
  const { host, paths, settings } = emissary;
  makeFolder(containerFolder(paths, settings.container));
  makeFolder(outputsFolder(paths));
  host.prepareSign(signPath(paths, settings.container));
  announceStart(paths, settings.container, host.signs);
  const inbox = new Inbox(host, paths, settings);
  const courier = new Courier(host, paths, inbox, emissary.log);
  try {
    const outcome = runStep(emissary, inbox, courier, argv);
    publish(emissary, outcome.exitCode);
    courier.deliver();
    outcome.finishLog();
    return outcome.exitCode;
  } catch (error) {
    if (error instanceof Error) publish(emissary, exitCodeOf(error));
    courier.deliver();
    throw error;
  } finally {
    courier.linger();
    host.killDescendants();
  }
}

function runStep(emissary: Emissary, inbox: Inbox, courier: Courier, argv: Buffer[]): Outcome {
  const { host, paths, settings, log } = emissary;
  if (argv.length === 0) throw new Error('emissary needs a command, as in: emissary -- echo hello');
  settings.graceMs(); // A malformed value must fail now, and not in the middle of a stop.
  if (settings.waitsForSupervisor && !awaitSupervisor(host, inbox, paths)) return stopped(inbox);
  const template = settings.template();
  if (settings.waitsForSupervisor && settings.container === MAIN) linkInputs(host, template, paths);
  if (template.sidecars.includes(settings.container)) inbox.stopAfter(mainNames(template));
  if (template.runsExecutor && settings.container === MAIN) inbox.spareCommand();
  if (settings.container === MAIN) courier.engage(template);

  const span = settings.beginSpan();
  const handOver = new HandOver(paths, template, settings.container, courier, log);
  try {
    const dependencies = dependenciesOf(template.mains, settings.container);
    if (!awaitDependencies(dependencies, inbox)) return stopped(inbox);
    if (settings.pausesBefore && !pause(emissary, inbox, 'before')) return stopped(inbox);
    const outcome = runCommand(emissary, inbox, template, handOver, argv);
    if (settings.pausesAfter) pause(emissary, inbox, 'after');
    return outcome;
  } finally {
    handOver.finish();
    span.close();
  }
}

function runCommand(
  emissary: Emissary,
  inbox: Inbox,
  template: Template,
  handOver: HandOver,
  argv: Buffer[],
): Outcome {
  const { host, paths, settings, log } = emissary;
  const launch = host.locate({
    argv: withOffloadedArguments(argv, settings.argumentsFile, paths),
    script: paths.script,
    scratch: containerFolder(paths, settings.container),
  });
  const isMain = mainNames(template).includes(settings.container);
  const isLogged =
    isMain ||
    (template.sidecars.includes(settings.container) && settings.wantsSidecarLogs(template));
  const capture = new Capture(paths, {
    result: settings.wantsResult && template.yieldsResult && settings.container === MAIN,
    stderr: settings.wantsStderrMessage(template),
    logOf: template.archivesLogs && isLogged ? settings.container : '',
  });
  const attempts = isMain ? template.attempts : 1;
  const job = { host, inbox, log, launch, capture, handOver };
  const outcome = runWithRetries(job, template, attempts);
  if (outcome.exitCode !== 0) capture.explainFailure();
  return outcome;
}

/** Waits for the user to make a file. False if the step is told to end first. */
function pause(emissary: Emissary, inbox: Inbox, name: string): boolean {
  const file = `${containerFolder(emissary.paths, emissary.settings.container)}/${name}`;
  emissary.log.info('paused until a file is made', { file });
  return inbox.waitUntil(() => existsSync(file), Infinity);
}

function stopped(inbox: Inbox): Outcome {
  return ended(exitCodeOfSignal(inbox.endingSignal));
}

function publish(emissary: Emissary, exitCode: number): void {
  try {
    publishExit(emissary.paths, emissary.settings.container, exitCode);
  } catch (error) {
    // The others still learn of our end, from the sign of life.
    emissary.log.warn('failed to publish the exit code', { error: reasonOf(error) });
  }
}
