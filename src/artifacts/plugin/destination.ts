import { basename, join } from 'node:path';
import type { Json } from '../../base/json.ts';
import { pathForOthers } from '../../osspecific/volumes.ts';
import type { PluginLocation } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { scratchFolder } from '../load/place.ts';
import type { Destination } from '../save/destination.ts';
import { pathDestination } from '../save/to-path.ts';
import { atPlugin } from './plugin.ts';

/** A plugin takes paths, so the output is first written to the folder that we share with it. */
export function pluginDestination(
  location: PluginLocation,
  artifact: Json,
  context: StoreContext,
): Destination {
  const remote = atPlugin(location, artifact, context);
  // A plugin may choose a content type by the name.
  const name = basename(location.key).replace(/^\.*$/, 'artifact');

  async function save(write: (staging: Destination) => Promise<void>): Promise<void> {
    using scratch = scratchFolder(`${context.paths.temporary}/argo/outputs`);
    const path = join(pathForOthers(scratch.path), name);
    await write(pathDestination(path));
    await remote.save(path);
  }

  return {
    description: remote.description,
    writeFile: (bytes, expected) => save((staging) => staging.writeFile(bytes, expected)),
    writeFolder: (items) => save((staging) => staging.writeFolder(items)),
  };
}
