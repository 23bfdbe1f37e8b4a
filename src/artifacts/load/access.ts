// Loaded files become ours, so their recorded modes may shut the step out. Each folder and each zip
// gets at least the rights that Argo's executor would give the step.
import { chmodSync } from 'node:fs';
import type { Access } from '../../archive/unpack.ts';
import { makeFolder } from '../../base/files.ts';
import { field, isPresent, numberOf } from '../../base/json.ts';
import { leaveZipModes, WIDENING } from '../../channel/zip-modes.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Template } from '../../pod/template.ts';
import type { pinEntry } from '../../tree/pinned.ts';
import { ifSupported } from '../../tree/pinned.ts';
import type { ArtifactSpec } from '../spec.ts';
import { changeModesIn } from './place.ts';

export interface InputAccess {
  access: Access;
  /** Call it on the whole input, once that is unpacked. */
  widen: (input: ReturnType<typeof pinEntry>) => void;
}

/** `isOwnUser` says that the step is sure to run as this process does. */
export function accessFor(
  spec: ArtifactSpec,
  { json }: Template,
  paths: Paths,
  isOwnUser: boolean,
): InputAccess {
  const holders = [field(json, 'container'), field(json, 'script'), json];
  const user = holders
    .map((holder) => field(field(holder, 'securityContext'), 'runAsUser'))
    .find(isPresent);
  const isOwner =
    isOwnUser || (user !== undefined && [0, process.getuid?.()].includes(numberOf(user)));
  const files = user !== undefined && !isOwner ? 0o444 : 0;
  let hasOwnZip = false;
  return {
    access: { files, folders: 0o755, onOwnZip: () => (hasOwnZip = true) },
    widen(input) {
      if (!hasOwnZip || isOwner || (spec.mode !== undefined && spec.recursesMode)) return;
      const recorded = new Map<string, number>();
      const widened = (name: string, mode: number): number => {
        if ((mode | WIDENING) !== mode) recorded.set(spec.path + name, mode);
        return mode | WIDENING;
      };
      ifSupported(() => {
        if (input.status.isDirectory()) changeModesIn(input, widened);
        if (spec.mode === undefined) chmodSync(input.path, widened('', input.status.mode & 0o777));
      });
      if (recorded.size === 0) return;
      makeFolder(paths.shared);
      leaveZipModes(paths, spec.name, recorded);
    },
  };
}
