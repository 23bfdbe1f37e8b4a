import { beneath, filesBeneath } from '../../osspecific/volumes.ts';
import { readTree } from '../../tree/decoder.ts';
import { digestOf } from '../../tree/digest.ts';
import { moveTree } from '../../tree/move.ts';
import type { ArtifactSpec } from '../spec.ts';
import { fetchedFile, fetchFile } from './from-file.ts';
import type { Origin } from './origin.ts';

/**
 * Refuses any content but that of the input's `sha256`. For an archive that may be the digest of its
 * own bytes, as its makers publish it, or of what it unpacks to, as `digest-to` gives it.
 * `origin` must leave an archive as it is.
 */
export function pinnedOrigin(origin: Origin, spec: ArtifactSpec, signal: AbortSignal): Origin {
  const pin = spec.options.sha256;
  return {
    description: origin.description,
    async find(meter) {
      const fetch = await origin.find(meter);
      if (fetch === undefined) return undefined;
      return async (scratch, access) => {
        const measure = async (path: Buffer): Promise<{ digest: string; isFolder: boolean }> => {
          using files = filesBeneath(beneath(scratch));
          await using tree = await readTree(files, path.toString());
          return { digest: await digestOf(tree, signal), isFolder: tree.isFolder };
        };
        const fetched = Buffer.from(`${scratch}/pinned`);
        moveTree(await fetch(scratch, access), fetched);
        const stored = await measure(fetched);
        const file = fetchedFile(scratch, fetched.toString());
        const input = stored.isFolder
          ? fetched
          : await fetchFile(file, spec, scratch, access, signal);
        if (stored.digest === pin) return input;
        const unpacked = stored.isFolder ? stored.digest : (await measure(input)).digest;
        if (unpacked === pin) return input;
        const other = unpacked === stored.digest ? '' : `, and unpacked ${unpacked}`;
        throw new Error(`it is pinned to the SHA-256 ${pin}, but has ${stored.digest}${other}`);
      };
    },
  };
}
