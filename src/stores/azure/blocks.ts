import { createHash, randomBytes } from 'node:crypto';
import type { Session } from '../bucket/calls.ts';
import { act, ask } from '../bucket/calls.ts';
import { contentTypeOf } from '../content-type.ts';
import type { Upload } from '../driver.ts';
import { unlessMissing } from '../store-error.ts';
import type { WriteOptions } from '../store.ts';
import type { Headers } from '../wire.ts';
import { givenHeaders, tagsText, textContent } from '../wire.ts';
import { element, textElement, xmlElements, xmlText } from '../xml.ts';

/** A blob's blocks need IDs of one length, and Azure's Go client leaves some of this. */
const ID_BYTES = 64;
/** A blob has room for 50,000. */
const MOST_KEPT_BLOCKS = 40_000;

/** For the request that makes a blob. */
export function blobHeaders(key: string, options: WriteOptions): Headers {
  return givenHeaders({
    'x-ms-blob-content-type': options.contentType ?? contentTypeOf(key),
    'x-ms-access-tier': options.storageClass,
    'x-ms-tags': tagsText(options.tags),
  });
}

/** An upload in blocks, which follow those in `kept`. */
export function beginBlocks(
  session: Session,
  key: string,
  options: WriteOptions,
  kept: string[] = [],
): Upload {
  const attempt = randomBytes(ID_BYTES / 4).toString('hex');
  const ids: string[] = [];
  // Azure works out no MD5 of a blob that came in blocks, but keeps the one that it is given.
  const whole = kept.length === 0 ? createHash('md5') : undefined;
  return {
    putPart: async (content, { number }) => {
      // Parts begin in order, so this is the first attempt at the next.
      if (number > ids.length) for (const chunk of content.chunks()) whole?.update(chunk);
      const blockid = (ids[number - 1] = btoa(
        attempt + String(number).padStart(ID_BYTES / 2, '0'),
      ));
      await act(session, { method: 'PUT', key, query: { comp: 'block', blockid }, content });
    },
    complete: async () => {
      const list = element(
        'BlockList',
        [...kept, ...ids].map((id) => textElement('Latest', id)).join(''),
      );
      const content = textContent(`<?xml version="1.0" encoding="utf-8"?>${list}`);
      const sum = givenHeaders({ 'x-ms-blob-content-md5': whole?.copy().digest('base64') });
      const headers = { ...blobHeaders(key, options), ...sum };
      await act(session, { method: 'PUT', key, query: { comp: 'blocklist' }, headers, content });
    },
    // There is no such call. Loose blocks are invisible, and Azure drops them after a week.
    abort: async () => {},
  };
}

export async function extendBlocks(
  session: Session,
  key: string,
  size: number,
  options: WriteOptions,
): Promise<Upload | undefined> {
  const query = { comp: 'blocklist', blocklisttype: 'committed' };
  const blocks = xmlElements(
    await unlessMissing(ask(session, { method: 'GET', key, query }, 'BlockList')),
    'Block',
  );
  const ids = blocks.map((block) => xmlText(block, 'Name'));
  const total = blocks.reduce((sum, block) => sum + Number(xmlText(block, 'Size')), 0);
  const fits =
    ids.length <= MOST_KEPT_BLOCKS && Buffer.byteLength(ids[0] ?? '', 'base64') === ID_BYTES;
  return fits && total === size ? beginBlocks(session, key, options, ids) : undefined;
}
