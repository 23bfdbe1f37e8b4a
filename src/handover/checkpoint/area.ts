import { basename, dirname, resolve, sep } from 'node:path';
import { readTextOrEmpty, realPathIfAny } from '../../base/files.ts';
import { templateFile } from '../../channel/template.ts';
import type { Files } from '../../osspecific/host.ts';
import type { Paths } from '../../pod/paths.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import type { ArtifactEntry, Template } from '../../pod/template.ts';
import { selecting } from '../../tree/selection.ts';
import { join, kindOf } from '../../tree/walk.ts';

/** The start of the name of a folder in which a restore is put together. */
export const STAGING = '.argoexec-restore';
/** A file that is held open can't be deleted there, and a lease says nothing of its writers. */
const REMOTE_TYPES = ['nfs', 'nfs4', 'cifs', 'smb3'];

/** The path of a checkpoint or a cache, and what else is mounted or loaded there. Names are relative to it. */
export class Area {
  readonly path: string;
  /** They list only what is to be saved. */
  readonly files: Files;
  /** Those inside the path. */
  readonly inputs: string[] = [];
  isInInput = false;
  isOnVolume = false;
  isRemote = false;
  /** What last changed before this time of day was there before the pod. */
  readonly podStartedMs: number;
  private readonly innerVolumes: string[] = [];
  private readonly readOnly: string[] = [];
  private readonly allFiles: Files;
  /** An input's file is saved only if it changes after this time of day. */
  private readonly inputsUntilMs: number;

  constructor(files: Files, paths: Paths, template: Template, { path, options }: ArtifactEntry) {
    this.path = path;
    this.allFiles = files;
    this.podStartedMs = files.status(Buffer.from(templateFile(paths)), false).changedMs;
    this.inputsUntilMs = options.checkpointMs > 0 ? Date.now() : Infinity;
    const root = realPath(path);
    for (const input of template.inputArtifacts) {
      const place = `${realPath(dirname(input.path))}/${basename(input.path)}`;
      if (isAtOrUnder(root, realPath(input.path))) this.isInInput = true;
      else if (isAtOrUnder(place, root)) this.inputs.push(place.slice(root.length + 1));
    }
    for (const mount of template.mounts) this.noteMount(root, realPath(mount), false, '');
    for (const line of readTextOrEmpty('/proc/self/mountinfo').split('\n')) {
      const fields = line.split(' ');
      const point = (fields[4] ?? '/').split('\\040').join(' ');
      const isReadOnly = (fields[5] ?? '').split(',').includes('ro');
      if (point !== '/')
        this.noteMount(root, point, isReadOnly, fields[fields.indexOf('-') + 1] ?? '');
    }
    const exclude = options.exclude.concat(options.checkpointExclude);
    const selected = selecting(files, path, { include: options.include, exclude });
    this.files = {
      status: files.status,
      list: (folder) => selected.list(folder).filter((child) => this.isOwn(join(folder, child))),
      readLink: files.readLink,
      open: files.open,
      statusOfOpen: files.statusOfOpen,
    };
  }

  pathOf(name: string): string {
    return name === '' ? this.path : `${this.path}/${name}`;
  }

  isInInnerInput(name: string): boolean {
    return this.inputs.some((input) => isAtOrUnder(name, input));
  }

  isOnInnerVolume(name: string): boolean {
    return this.innerVolumes.some((volume) => isAtOrUnder(name, volume));
  }

  /** Such as a ConfigMap or a Secret. */
  isReadOnly(name: string): boolean {
    return this.readOnly.some((mount) => isAtOrUnder(name, mount));
  }

  private noteMount(root: string, point: string, isReadOnly: boolean, type: string): void {
    const isAbove = isAtOrUnder(root, point);
    if (!isAbove && !isAtOrUnder(point, root)) return;
    if (REMOTE_TYPES.includes(type)) this.isRemote = true;
    if (isAbove) this.isOnVolume = true;
    else this.innerVolumes.push(point.slice(root.length + 1));
    if (!isAbove && isReadOnly) this.readOnly.push(point.slice(root.length + 1));
  }

  private isOwn(path: Buffer): boolean {
    const name = path.toString().slice(this.path.length + 1);
    if (name.includes(STAGING) || this.isReadOnly(name)) return false;
    if (!this.isInInnerInput(name)) return true;
    try {
      const status = this.allFiles.status(path, false);
      const isFolder = kindOf(status) === 'folder';
      return isFolder ? this.inputsUntilMs < Infinity : status.changedMs > this.inputsUntilMs;
    } catch {
      return false;
    }
  }
}

/** With forward slashes. */
export function realPath(path: string): string {
  return resolve(realPathIfAny(path)).split(sep).join('/');
}
