import { existsSync } from 'node:fs';
import { quote } from '../../base/errors.ts';
import { EXIT_BAD_START, ExitError } from '../../pod/exit-codes.ts';
import type { Template } from '../../pod/template.ts';
import type { Place } from '../platform.ts';

/** Names what would otherwise stop a later container, with only the runtime's error to show for it. */
export function checkPod({ mounts }: Template, { env, paths }: Place): void {
  // `argoexec run` has no controller.
  if (env('KUBERNETES_SERVICE_HOST') === '') return;
  const withDrive = mounts.find((mount) => /^[a-z]:/i.test(mount));
  if (withDrive !== undefined) {
    const remedy = `write ${withDrive.slice(2).replaceAll('\\', '/') || '/data'}, which is on C:`;
    const reason = 'the controller would also mount it below /mainctrfs, where it is no valid name';
    throw new ExitError(
      `mountPath ${quote(withDrive)} has a drive, and ${reason}: ${remedy}`,
      EXIT_BAD_START,
    );
  }
  // We would write to the node's own disk.
  if (env('CONTAINER_SANDBOX_MOUNT_POINT') !== '' && !existsSync(paths.shared)) {
    const remedy = 'that needs containerd 1.7 or later';
    throw new ExitError(
      `this HostProcess pod has no volume at ${paths.shared}: ${remedy}`,
      EXIT_BAD_START,
    );
  }
}
