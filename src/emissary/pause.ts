import type { Log } from '../base/log.ts';
import { formatElapsed } from '../base/units.ts';
import { readTextOrEmpty } from '../base/files.ts';
import { notePause } from '../channel/pauses.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import type { Inbox } from './inbox.ts';

const NAMESPACE_FILE = '/var/run/secrets/kubernetes.io/serviceaccount/namespace';

/** What a pause needs of the emissary. */
export interface Pausing {
  paths: Paths;
  container: string;
  log: Log;
  inbox: Inbox;
}

/** Argo's debug pause: waits for the user to make a file. False if the step is told to end first. */
export function pauseForFile({ paths, container, log, inbox }: Pausing, name: string): boolean {
  const file = `${containerFolder(paths, container)}/${name}`;
  log.info('paused until a file is made', { file });
  notePause(paths, container, `until ${file} is made`);
  const isReleased = inbox.waitUntil(() => sharedVolume(paths).has(file), Infinity);
  notePause(paths, container, '');
  return isReleased;
}

/** Keeps a failed command's container for a look inside. Releasing it needs no program of the image. */
export function pauseOnFailure(
  { paths, container, log, inbox }: Pausing,
  pod: string,
  failure: string,
  limitMs: number,
): void {
  const namespace = readTextOrEmpty(NAMESPACE_FILE).trim();
  const target = `${namespace === '' ? '' : `-n ${namespace} `}${pod === '' ? 'POD' : pod} -c ${container}`;
  log.warn(`the command failed, and its container stays for ${formatElapsed(limitMs)}`, {
    failure,
    enter: `kubectl exec -it ${target} -- ${process.platform === 'win32' ? 'cmd' : 'sh'}`,
    release: `kubectl exec ${target} -- ${paths.shared}/argoexec kill 15 1`,
  });
  const end = new Date(Date.now() + limitMs).toISOString().slice(0, 19);
  notePause(paths, container, `until ${end}Z, after ${failure}`);
  inbox.waitUntil(() => false, limitMs);
  notePause(paths, container, '');
}
