import { reasonOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { announceStart, publishExit } from '../channel/life.ts';
import type { Surroundings } from '../handover/send.ts';
import { Sender } from '../handover/send.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Host } from '../osspecific/host.ts';
import { EXIT_ERROR, exitCodeOf, exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder, outputsFolder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { MAIN, mainNames } from '../pod/template.ts';
import { withOffloadedArguments } from './arguments.ts';
import { Capture } from './capture.ts';
import { awaitDependencies } from './dependencies.ts';
import { Inbox } from './inbox.ts';
import { awaitSupervisor, linkInputs, seeingThroughInputLinks } from './initless.ts';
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
  sharedVolume(paths).makeFolder(outputsFolder(paths));
  announceStart(paths, settings.container, host.signs, host.prepareSign);
  const inbox = new Inbox(host, paths, settings);
  let outcome = ended(EXIT_ERROR);
  let sender: Sender | undefined = undefined;
  try {
    const template = awaitTemplate(emissary, inbox, argv);
    if (template === undefined) {
      outcome = stopped(inbox);
    } else {
      sender = new Sender(surroundings(emissary, inbox), template);
      outcome = runStep(emissary, inbox, template, sender, argv);
    }
    return outcome.exitCode;
  } catch (error) {
    if (error instanceof Error) outcome = ended(exitCodeOf(error));
    throw error;
  } finally {
    // They would die with the container anyway, and must not change the outputs meanwhile.
    if (!host.mayDescendantsServeFiles()) host.killDescendants();
    sender?.offer();
    publish(emissary, outcome.exitCode);
    sender?.send();
    host.killDescendants();
    outcome.finishLog();
    sender?.linger();
  }
}

/** Undefined if the step is told to end first. */
function awaitTemplate(emissary: Emissary, inbox: Inbox, argv: Buffer[]): Template | undefined {
  const { host, paths, settings } = emissary;
  if (argv.length === 0) throw new Error('emissary needs a command, as in: emissary -- echo hello');
  if (settings.waitsForSupervisor && !awaitSupervisor(host, inbox, paths)) return undefined;
  const template = settings.template();
  if (settings.waitsForSupervisor && settings.container === MAIN) linkInputs(host, template, paths);
  if (template.sidecars.includes(settings.container)) inbox.stopAfter(mainNames(template));
  if (template.runsExecutor && settings.container === MAIN) inbox.spareCommand();
  return template;
}

function runStep(
  emissary: Emissary,
  inbox: Inbox,
  template: Template,
  sender: Sender,
  argv: Buffer[],
): Outcome {
  const settings = emissary.settings;
  const span = settings.beginSpan();
  try {
    if (!awaitDependencies(template.mains, settings.container, inbox)) return stopped(inbox);
    inbox.onStop = () => sender.noteStop();
    if (!sender.restore((ms) => inbox.waitUntil(() => false, ms))) return stopped(inbox);
    if (settings.pausesBefore && !pause(emissary, inbox, 'before')) return stopped(inbox);
    const outcome = runCommand(emissary, inbox, template, sender, argv);
    if (settings.pausesAfter) pause(emissary, inbox, 'after');
    return outcome;
  } finally {
    span.close();
  }
}

function runCommand(
  emissary: Emissary,
  inbox: Inbox,
  template: Template,
  sender: Sender,
  argv: Buffer[],
): Outcome {
  const { host, paths, settings, log } = emissary;
  const launch = host.locate({
    argv: withOffloadedArguments(argv, settings.argumentsFile, paths),
    script: paths.script,
    scratch: containerFolder(paths, settings.container),
  });
  const features = settings.features(template);
  const isMain = mainNames(template).includes(settings.container);
  const isLogged =
    isMain || (template.sidecars.includes(settings.container) && features.sidecarLogs);
  const capture = new Capture(paths, {
    result: settings.wantsResult && template.yieldsResult && settings.container === MAIN,
    stderr: features.stderrMessage,
    logOf: template.archivesLogs && isLogged ? settings.container : '',
  });
  const attempts = isMain ? template.attempts : 1;
  const outcome = runWithRetries({ host, inbox, log, launch, capture, sender }, template, attempts);
  if (outcome.exitCode !== 0) capture.explainFailure();
  return outcome;
}

function surroundings({ host, paths, settings, log }: Emissary, inbox: Inbox): Surroundings {
  return {
    paths,
    container: settings.container,
    log,
    files: seeingThroughInputLinks(host.files, paths),
    signs: host.signs,
    maker: { link: host.link, setTime: host.setTime },
    pipes: host.pipes,
    watch: host.watch,
    sleep: (writes, timeoutMs) => {
      inbox.next([], writes, timeoutMs);
    },
    killAt: () => inbox.killAt,
  };
}

/** Waits for the user to make a file. False if the step is told to end first. */
function pause({ paths, settings, log }: Emissary, inbox: Inbox, name: string): boolean {
  const file = `${containerFolder(paths, settings.container)}/${name}`;
  log.info('paused until a file is made', { file });
  return inbox.waitUntil(() => sharedVolume(paths).has(file), Infinity);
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
