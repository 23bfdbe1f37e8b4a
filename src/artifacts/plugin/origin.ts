import { join } from 'node:path';
import type { PluginLocation } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { pathForOthers } from '../../osspecific/volumes.ts';
import { setMode, statusOf } from '../../tree/pinned.ts';
import { fetchedFile, fetchFile } from '../load/from-file.ts';
import type { Origin } from '../load/origin.ts';
import type { ArtifactSpec } from '../spec.ts';
import { atPlugin } from './plugin.ts';

/** The protocol can't say that an artifact is missing, so to a plugin none is optional. */
export function pluginOrigin(
  location: PluginLocation,
  spec: ArtifactSpec,
  context: StoreContext,
): Origin {
  const remote = atPlugin(location, spec.json, context);
  return {
    description: remote.description,
    find: async (meter) => async (scratch, access) => {
      const path = `${scratch}/loaded`;
      // The plugin is another process, and can't use our descriptor of the folder.
      await remote.load(join(pathForOthers(scratch), 'loaded'));
      const status = statusOf(path);
      if (status === undefined) throw new Error('the plugin reported success, and wrote nothing');
      if (!status.isFile()) return Buffer.from(path);
      meter.add(status.size);
      openToAll(path);
      const file = { ...fetchedFile(scratch, path), name: location.key };
      return fetchFile(file, spec, scratch, access, context.signal);
    },
  };
}

function openToAll(path: string): void {
  try {
    setMode(Buffer.from(path), 0o666);
  } catch {
    // The plugin runs as another user, whose choice stands.
  }
}
