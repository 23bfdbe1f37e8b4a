// In an init-less pod the user's containers start beside a supervisor, which prepares the pod.
import { existsSync, lstatSync, rmSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { quote, reasonOf } from '../base/errors.ts';
import { makeFolder, realPathIfAny } from '../base/files.ts';
import { FAILED, READY, statusFile } from '../channel/status.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Files, Host } from '../osspecific/host.ts';
import { EXIT_SUPERVISOR, ExitError } from '../pod/exit-codes.ts';
import type { Paths } from '../pod/paths.ts';
import { isAtOrUnder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { kindOf } from '../tree/walk.ts';
import type { Inbox } from './inbox.ts';

/** False if the step is told to end before the supervisor is ready. */
export function awaitSupervisor(host: Host, inbox: Inbox, paths: Paths): boolean {
  host.watch(paths.shared);
  return inbox.waitUntil(() => {
    // First, since its verdict may be its last act.
    const isGone = inbox.heartbeat.isGone();
    const lines = sharedVolume(paths).text(statusFile(paths)).split('\n');
    const status = (lines[0] ?? '').trim();
    if (status === READY) return true;
    if (status.startsWith(FAILED)) {
      const reason = [status.slice(FAILED.length)].concat(lines.slice(1)).join(' ').trim();
      throw new ExitError(`supervisor reported pre-main failure: ${reason}`, EXIT_SUPERVISOR);
    }
    if (!isGone) return false;
    throw new ExitError('supervisor presumed dead: it gives no sign of life', EXIT_SUPERVISOR);
  }, Infinity);
}

/** Puts a link to each input artifact at its path. */
export function linkInputs(host: Host, template: Template, paths: Paths): void {
  const workingDirectory = process.cwd();
  for (const artifact of template.inputArtifacts) {
    const source = `${paths.inputArtifacts}/${artifact.name}`;
    const path = resolve(workingDirectory, artifact.path);
    // An optional artifact may be absent, and one on a volume was loaded in place.
    if (!isThere(source)) continue;
    try {
      makeFolder(dirname(path));
      if (isThere(path)) remove(path, template.mounts);
      host.link(source, path);
    } catch (error) {
      const doing = `failed to link input artifact ${quote(artifact.name)} at ${path}`;
      throw new ExitError(`${doing}: ${reasonOf(error)}`, EXIT_SUPERVISOR);
    }
  }
  // A link may have replaced it.
  if (existsSync(workingDirectory)) process.chdir(workingDirectory);
}

/** An output folder may hold an input. Its link would mean nothing outside this pod, so it is followed. */
export function seeingThroughInputLinks(files: Files, paths: Paths): Files {
  const inputs = resolve(paths.inputArtifacts);
  const isInputLink = (path: Buffer): boolean =>
    kindOf(files.status(path, false)) === 'symlink' &&
    resolve(dirname(files.readLink(path).toString())) === inputs;
  if (!existsSync(inputs)) return files;
  return {
    status: (path, followsLink) => files.status(path, followsLink || isInputLink(path)),
    list: files.list,
    readLink: files.readLink,
    open: (path, followsLink) => files.open(path, followsLink || isInputLink(path)),
    statusOfOpen: files.statusOfOpen,
  };
}

function remove(path: string, mounts: string[]): void {
  const real = resolve(realPathIfAny(dirname(path)), basename(path));
  for (const mount of mounts) {
    const volume = resolve(realPathIfAny(mount));
    if (isAtOrUnder(real, volume) || isAtOrUnder(volume, real)) {
      throw new Error(`that would delete files of the volume at ${mount}`);
    }
  }
  rmSync(real, { recursive: true, force: true });
}

function isThere(path: string): boolean {
  try {
    lstatSync(path);
    return true;
  } catch {
    return false;
  }
}
