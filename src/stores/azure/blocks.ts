import { createHash, randomBytes } from 'node:crypto';
import type { Session } from '../bucket/calls.ts';
import { act, ask } from '../bucket/calls.ts';
import { contentTypeOf } from '../content-type.ts';
import type { Upload } from '../driver.ts';
import { OWN_MD5_HEADER, sumNote } from '../header-checksums.ts';
import { isRefusal, unlessMissing } from '../store-error.ts';
import type { WriteOptions } from '../store.ts';
import type { Headers } from '../wire.ts';
import { givenHeaders, tagsText, textContent } from '../wire.ts';
import { element, textElement, xmlElements, xmlText } from '../xml.ts';

export const OWNER_HEADER = 'x-ms-meta-argoexec';
/** A blob's blocks need IDs of one length, and Azure's Go client leaves some of this. */
const ID_BYTES = 64;
/** A blob has room for 50,000. */
const MOST_KEPT_BLOCKS = 40_000;
/** The last is Azurite's. */
const NO_SUCH_BLOCK = [
  'InvalidBlockList',
  'InvalidBlockId',
  'InvalidBlobOrBlock',
  'InvalidOperation',
];

/** For the request that makes a blob. */
export function blobHeaders(key: string, options: WriteOptions): Headers {
  return givenHeaders({
    'x-ms-blob-content-type': options.contentType ?? contentTypeOf(key),
    'x-ms-access-tier': options.storageClass,
    [OWNER_HEADER]: options.owner,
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
    complete: async (size) => {
      const md5 = whole?.copy().digest();
      const sums = md5 && {
        'x-ms-blob-content-md5': md5.toString('base64'),
        [OWN_MD5_HEADER]: sumNote(md5, size),
      };
      await commit(session, key, [...kept, ...ids], { ...blobHeaders(key, options), ...sums });
    },
    // There is no such call. Loose blocks are invisible, and Azure drops them after a week.
    abort: async () => {},
  };
}

/** Commits a block that was never sent. Azure looks at the rights and the headers before the list. */
export async function probeBlocks(
  session: Session,
  key: string,
  options: WriteOptions,
): Promise<true> {
  const id = randomBytes(ID_BYTES).toString('base64');
  await commit(session, `${key}.preflight`, [id], blobHeaders(key, options)).catch(
    (error: unknown) => {
      if (!isRefusal(error) || !NO_SUCH_BLOCK.includes(error.code)) throw error;
    },
  );
  return true;
}

async function commit(
  session: Session,
  key: string,
  ids: string[],
  headers: Headers,
): Promise<void> {
  const list = element('BlockList', ids.map((id) => textElement('Latest', id)).join(''));
  const content = textContent(`<?xml version="1.0" encoding="utf-8"?>${list}`);
  await act(session, { method: 'PUT', key, query: { comp: 'blocklist' }, headers, content });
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
