import { reasonOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { announceStart, publishExit } from '../channel/life.ts';
import { restoreZipModes } from '../channel/zip-modes.ts';
import type { SenderContext } from '../handover/send.ts';
import { Sender } from '../handover/send.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Host } from '../osspecific/host.ts';
import { EXIT_ERROR, exitCodeOf, exitCodeOfSignal } from '../pod/exit-codes.ts';
import { field, textOf } from '../base/json.ts';
import { containerSpec } from '../pod/container.ts';
import type { Features } from '../pod/settings.ts';
import { hasWholeCore } from '../osspecific/usage.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder, outputsFolder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { MAIN, mainNames } from '../pod/template.ts';
import { withOffloadedArguments } from './arguments.ts';
import { Capture } from './capture.ts';
import { awaitDependencies } from './dependencies.ts';
import { Inbox } from './inbox.ts';
import { awaitSupervisor, linkInputs, seeingThroughInputLinks } from './initless.ts';
import { Secrets } from './mask/secrets.ts';
import { pauseForFile, pauseOnFailure } from './pause.ts';
import { awaitPreflight } from './preflight.ts';
import type { Outcome } from './retries.ts';
import { ended, runWithRetries } from './retries.ts';
import type { EmissarySettings } from './settings.ts';
import { Witness } from './witness.ts';

export interface Emissary {
  host: Host;
  paths: Paths;
  settings: EmissarySettings;
  log: Log;
}

/** What the emissary has, once it knows the template. */
interface Step {
  template: Template;
  features: Features;
  isMain: boolean;
  inbox: Inbox;
  sender: Sender;
  witness: Witness;
}

/** Runs the user's command and gives its exit code. Whatever happens, an exit code is published. */
export function runEmissary(emissary: Emissary, argv: Buffer[]): number {
  const { host, paths, settings } = emissary;
  sharedVolume(paths).makeFolder(outputsFolder(paths));
  announceStart(paths, settings.container, host.signs, host.prepareSign);
  const inbox = new Inbox(host, paths, settings, () => performance.now());
  let outcome = ended(EXIT_ERROR);
  let sender: Sender | undefined = undefined;
  let witness: Witness | undefined = undefined;
  try {
    const template = awaitTemplate(emissary, inbox, argv);
    if (template === undefined) {
      outcome = stopped(inbox);
    } else {
      const features = settings.features(template);
      const isMain = mainNames(template).includes(settings.container);
      witness = createWitness(emissary, inbox, template, features, isMain);
      if (features.preflight && isMain && !awaitPreflight(host, inbox, paths)) {
        outcome = stoppedBeforeStart(inbox, witness);
      } else {
        sender = new Sender(senderContext(emissary, inbox), template);
        outcome = runStep(emissary, { template, features, isMain, inbox, sender, witness }, argv);
      }
    }
    return outcome.exitCode;
  } catch (error) {
    if (error instanceof Error) outcome = ended(exitCodeOf(error));
    throw error;
  } finally {
    // They would die with the container anyway, and must not change the outputs meanwhile.
    if (!host.mayDescendantsServeFiles()) host.killDescendants();
    sender?.offer(outcome.exitCode);
    publish(emissary, outcome.exitCode);
    sender?.send();
    host.killDescendants();
    outcome.finishLog();
    sender?.linger();
    witness?.tellOfOutputs(sender?.describeCheckpoints() ?? '');
  }
}

/** Undefined if the step is told to end first. */
function awaitTemplate(emissary: Emissary, inbox: Inbox, argv: Buffer[]): Template | undefined {
  const { host, paths, settings } = emissary;
  if (argv.length === 0) throw new Error('emissary needs a command, as in: emissary -- echo hello');
  if (settings.waitsForSupervisor && !awaitSupervisor(host, inbox, paths)) return undefined;
  const template = settings.template();
  if (settings.waitsForSupervisor && settings.container === MAIN) linkInputs(host, template, paths);
  if (mainNames(template).includes(settings.container)) restoreZipModes(paths, host.files);
  if (template.sidecars.includes(settings.container)) inbox.stopAfter(mainNames(template));
  if (template.runsExecutor && settings.container === MAIN) inbox.spareCommand();
  return template;
}

function runStep(emissary: Emissary, step: Step, argv: Buffer[]): Outcome {
  const { paths, settings, log } = emissary;
  const { template, inbox, sender, witness } = step;
  const pausing = { paths, container: settings.container, log, inbox };
  const span = settings.beginSpan();
  try {
    if (!awaitDependencies(template.mains, settings.container, inbox))
      return stoppedBeforeStart(inbox, witness);
    inbox.onStop = () => sender.noteStop();
    const mayStart =
      sender.restore((ms) => inbox.waitUntil(() => false, ms)) &&
      (!settings.pausesBefore || pauseForFile(pausing, 'before'));
    if (!mayStart) return stoppedBeforeStart(inbox, witness);
    const outcome = runAndStay(emissary, step, argv);
    if (settings.pausesAfter) pauseForFile(pausing, 'after');
    return outcome;
  } finally {
    span.close();
  }
}

/** Stays after a failure, if that is asked for. */
function runAndStay(emissary: Emissary, step: Step, argv: Buffer[]): Outcome {
  const { paths, settings, log } = emissary;
  const inbox = step.inbox;
  const limitMs = step.features.pauseOnFailureMs;
  const mayStay = (): boolean => limitMs > 0 && step.isMain && !inbox.isStopping();
  const stay = (failure: string): void =>
    pauseOnFailure(
      { paths, container: settings.container, log, inbox },
      settings.podName(),
      failure,
      limitMs,
    );
  const { template, features } = step;
  const { container, variables } = settings;
  const secrets = new Secrets({ template, features, container, paths, variables });
  try {
    const outcome = runCommand(emissary, step, secrets, argv);
    if (outcome.exitCode === 0 || !mayStay()) return outcome;
    outcome.finishLog();
    stay(`exit code ${outcome.exitCode}`);
    return ended(outcome.exitCode);
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    const safe = secrets.maskedError(error);
    if (mayStay()) stay(safe.message);
    throw safe;
  }
}

function runCommand(emissary: Emissary, step: Step, secrets: Secrets, argv: Buffer[]): Outcome {
  const { host, paths, settings, log } = emissary;
  const { template, features, isMain, inbox, sender, witness } = step;
  const container = settings.container;
  const launch = host.locate({
    argv: withOffloadedArguments(argv, settings.argumentsFile, paths),
    script: paths.script,
    scratch: containerFolder(paths, container),
  });
  const isLogged = isMain || (template.sidecars.includes(container) && features.sidecarLogs);
  const keeping = {
    result: settings.wantsResult && template.yieldsResult && container === MAIN,
    stderr: features.stderrMessage,
    logOf: template.archivesLogs && isLogged ? container : '',
  };
  const capture = new Capture(paths, keeping, secrets, log);
  const hasOutputs = template.parameters.length + template.outputArtifacts.length > 0;
  const isMeantToBeStopped = template.isDaemon || template.runsExecutor || features.finishesOnStop;
  const failsOnStop = isMain && hasOutputs && !isMeantToBeStopped;
  const job = { host, inbox, log, launch, capture, sender, witness, failsOnStop };
  const outcome = runWithRetries(job, template, isMain ? template.attempts : 1);
  capture.maskMessage();
  if (outcome.exitCode !== 0) witness.tell(capture.lastWords());
  return outcome;
}

function createWitness(
  { host, paths, settings, log }: Emissary,
  inbox: Inbox,
  template: Template,
  features: Features,
  isMain: boolean,
): Witness {
  const container = settings.container;
  const policy = textOf(field(containerSpec(template, container), 'terminationMessagePolicy'));
  return new Witness(host.accounts(paths.cgroups), paths, inbox, {
    container,
    isMain,
    log,
    // Any message of ours would take the place of the log's end.
    explains: features.explain && policy !== 'FallbackToLogsOnError',
    sparesMessage: template.retryReadsMessage,
    hasDependents: template.mains.some(({ dependencies }) => dependencies.includes(container)),
    measures: features.stats && isMain,
  });
}

function senderContext({ host, paths, settings, log }: Emissary, inbox: Inbox): SenderContext {
  return {
    paths,
    container: settings.container,
    log,
    files: seeingThroughInputLinks(host.files, paths),
    signs: host.signs,
    heartbeat: inbox.heartbeat,
    now: inbox.now,
    maker: { link: host.link, setTime: host.setTime, owners: host.owners },
    pipes: host.pipes,
    hasWholeCore: () => hasWholeCore(host.accounts(paths.cgroups)),
    watch: host.watch,
    sleep: (writes, timeoutMs) => {
      inbox.next([], writes, timeoutMs);
    },
    killAt: () => inbox.killAt,
  };
}

function stoppedBeforeStart(inbox: Inbox, witness: Witness): Outcome {
  witness.tellOfStopBeforeStart();
  return stopped(inbox);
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
