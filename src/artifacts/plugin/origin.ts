import { chmodSync, lstatSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Location } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { fetchFile, localFile } from '../load/from-file.ts';
import type { Origin } from '../load/origin.ts';
import type { ArtifactSpec } from '../spec.ts';
import { atPlugin } from './plugin.ts';

/** The protocol can't say that an artifact is missing, so to a plugin none is optional. */
export function pluginOrigin(
  location: Location,
  spec: ArtifactSpec,
  context: StoreContext,
): Origin {
  const remote = atPlugin(location, spec.json, context);
  return {
    description: remote.description,
    find: async (meter) => async (scratch, access) => {
      const path = join(scratch, 'loaded');
      await remote.load(path);
      const status = lstatSync(path, { throwIfNoEntry: false });
      if (status === undefined) throw new Error('the plugin reported success, and wrote nothing');
      if (!status.isFile()) return Buffer.from(path);
      meter.add(status.size);
      const file = localFile(path, async (to) => {
        renameSync(path, to);
        openToAll(to);
      });
      return fetchFile({ ...file, name: location.key }, spec, scratch, access, context.signal);
    },
  };
}

function openToAll(path: string): void {
  try {
    chmodSync(path, 0o666);
  } catch {
    // The plugin runs as another user, whose choice stands.
  }
}
