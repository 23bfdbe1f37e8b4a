import { announceStart, publishExit } from '../channel/life.ts';
import { EXIT_ERROR } from '../pod/exit-codes.ts';
import { containerFolder } from '../pod/paths.ts';
import { Attempt } from './attempt.ts';
import type { Emissary } from './emissary.ts';
import { Inbox } from './inbox.ts';
import { untouched } from './relay.ts';

/**
 * Runs an artifact plugin's server until `wait` asks it to end. Signals from the controller and the
 * kubelet come while outputs are still being saved, so they count only if `wait` is gone.
 */
export function runPluginSidecar({ host, paths, settings, log }: Emissary, argv: Buffer[]): number {
  const container = settings.container;
  const folder = containerFolder(paths, container);
  announceStart(paths, container, host.signs, host.prepareSign);
  const inbox = new Inbox(host, paths, settings, () => performance.now());
  inbox.postponeEnding(() => inbox.heartbeat.isGone());
  let exitCode = EXIT_ERROR;
  try {
    if (argv.length === 0) throw new Error("artifact-plugin-sidecar needs the server's command");
    const launch = host.locate({ argv, script: paths.script, scratch: folder });
    const command = host.start(launch, { stdout: false, stderr: false });
    const attempt = new Attempt(host, inbox, command, (_kind) => untouched());
    exitCode = attempt.run(() => Infinity);
    attempt.finishLog();
  } finally {
    host.killDescendants();
    publishExit(paths, container, exitCode);
  }
  // A save that it failed is reported by `wait`, and this container must not fail the step.
  log.info("the plugin's server ended", { exitCode: String(exitCode) });
  return 0;
}
