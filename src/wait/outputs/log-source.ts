import { closeSync, fstatSync } from 'node:fs';
import { logFailure, logFile } from '../../channel/logs.ts';
import type { Source } from '../../handover/source.ts';
import { sharedVolume } from '../../osspecific/beneath.ts';
import type { Paths } from '../../pod/paths.ts';
import { readRange } from '../../tree/blocks.ts';
import type { Tree } from '../../tree/decoder.ts';
import type { Item } from '../../tree/item.ts';
import { NO_MODE, NOTHING } from '../../tree/item.ts';

/** A log only grows, so it can be read at any time, as far as it goes then. */
export function logSource(paths: Paths, container: string): Source {
  const open = async (): Promise<Tree | undefined> => {
    const path = logFile(paths, container);
    // The container never ran its command.
    if (!sharedVolume(paths).has(path)) return undefined;
    const fd = sharedVolume(paths).open(path);
    const { size } = fstatSync(fd);
    async function* items(): AsyncIterable<Item> {
      const unnamed = { name: NOTHING, link: NOTHING, mode: NO_MODE, uid: 0, gid: 0 };
      yield { ...unnamed, kind: 'file', modified: NaN, size, content: readRange(fd, 0, size) };
    }
    return {
      survey: { entries: 1, bytes: size, changedMs: 0 },
      isFolder: false,
      items: items(),
      [Symbol.asyncDispose]: async () => closeSync(fd),
    };
  };
  const shortfall = (): string => {
    const failure = logFailure(paths, container);
    return failure && `its end is lost: it could not be written to ${paths.shared}: ${failure}`;
  };
  return { current: open, final: () => ({ ways: [open], shortfall, [Symbol.dispose]() {} }) };
}
