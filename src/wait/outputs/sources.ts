// The outputs that `wait` reads by itself, with no help from an emissary.
import { closeSync, fstatSync } from 'node:fs';
import { logFailure, logFile } from '../../channel/logs.ts';
import type { Source } from '../../handover/source.ts';
import { sharedVolume } from '../../osspecific/beneath.ts';
import type { Paths } from '../../pod/paths.ts';
import { readRange } from '../../tree/blocks.ts';
import type { Tree } from '../../tree/decoder.ts';
import type { Bytes } from '../../tree/item.ts';
import { bytesOf, NO_MODE, NOTHING } from '../../tree/item.ts';

/** A log only grows, so it can be read at any time, as far as it goes then. */
export function logSource(paths: Paths, container: string): Source {
  const open = async (): Promise<Tree | undefined> => {
    const path = logFile(paths, container);
    // The container never ran its command.
    if (!sharedVolume(paths).has(path)) return undefined;
    const fd = sharedVolume(paths).open(path);
    const { size } = fstatSync(fd);
    return oneFile(size, readRange(fd, 0, size), () => closeSync(fd));
  };
  const shortfall = (): string => {
    const failure = logFailure(paths, container);
    return failure && `its end is lost: it could not be written to ${paths.shared}: ${failure}`;
  };
  return { current: open, final: () => ({ ways: [open], shortfall, [Symbol.dispose]() {} }) };
}

/** `text` gives undefined if there is nothing to save. */
export function textSource(text: () => string | undefined): Source {
  const open = async (): Promise<Tree | undefined> => {
    const bytes = Buffer.from(text() ?? '');
    return bytes.length === 0 ? undefined : oneFile(bytes.length, bytesOf(bytes), () => {});
  };
  return {
    current: open,
    final: () => ({ ways: [open], shortfall: () => '', [Symbol.dispose]() {} }),
  };
}

function oneFile(size: number, content: Bytes, close: () => void): Tree {
  const unnamed = { name: NOTHING, link: NOTHING, mode: NO_MODE, uid: 0, gid: 0 };
  return {
    survey: { entries: 1, bytes: size, changedMs: 0 },
    isFolder: false,
    async *items() {
      yield { ...unnamed, kind: 'file', modified: NaN, size, content };
    },
    [Symbol.asyncDispose]: async () => close(),
  };
}
