import type { Reply } from '../../net/client.ts';
import type { Session } from '../bucket/calls.ts';
import { act, ask } from '../bucket/calls.ts';
import type { Driver, Page } from '../driver.ts';
import { headerChecksums, OWN_MD5_HEADER, sumNote } from '../header-checksums.ts';
import type { AzureLocation } from '../location-types.ts';
import { rejectPage, unlessMissing } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import {
  checkBucketName,
  downloadOf,
  givenHeaders,
  lengthOf,
  MIB,
  modifiedOf,
  timeOf,
  parseUrl,
  rangeHeader,
  sizeOf,
  versionOf,
} from '../wire.ts';
import { xmlElements, xmlText } from '../xml.ts';
import { beginBlocks, blobHeaders, extendBlocks, OWNER_HEADER, probeBlocks } from './blocks.ts';
import { openAzureSession } from './session.ts';

/** How a hierarchical namespace shows a folder, and how Azure's own tools mark one in a flat one. */
const FOLDER_HEADER = 'x-ms-meta-hdi_isfolder';
const BLOCK_BLOB = { 'x-ms-blob-type': 'BlockBlob' };

/** Azure Blob Storage. A folder is shown as a marker. */
export function openAzure(location: AzureLocation, context: StoreContext): Driver {
  const url = parseUrl(`${location.at}.endpoint`, location.endpoint);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${checkBucketName(location)}`;
  const session = openAzureSession(location, url, context);
  return {
    describe: (key) => `${url.origin}${url.pathname}/${key}`,
    hasRanges: true,
    stat: async (key) => {
      const reply = (await markerOf(session, key)) ?? (await head(session, key));
      if (!reply || (isFolder(reply) && !key.endsWith('/'))) return undefined;
      return {
        key,
        size: lengthOf(reply),
        version: versionOf(reply),
        modifiedMs: modifiedOf(reply),
        owner: reply.header(OWNER_HEADER) || undefined,
        checksums: headerChecksums(reply, false),
      };
    },
    get: async (key, start, end) => {
      const reply = rejectPage(
        await session.call({ method: 'GET', key, headers: rangeHeader(start, end) }),
      );
      return { ...downloadOf(reply, versionOf(reply)), checksums: headerChecksums(reply, false) };
    },
    put: async (key, content, options) => {
      const isMarker = key.endsWith('/') && content.size === 0;
      const headers = {
        ...BLOCK_BLOB,
        ...(isMarker
          ? givenHeaders({ [FOLDER_HEADER]: 'true', [OWNER_HEADER]: options.owner })
          : blobHeaders(key, options)),
        [OWN_MD5_HEADER]: sumNote(await content.digest('md5'), content.size),
      };
      await act(session, {
        method: 'PUT',
        key: isMarker ? key.slice(0, -1) : key,
        headers,
        content,
      });
    },
    probe: async (key, options) => {
      if (session.mayOverwrite()) return probeBlocks(session, key, options);
      const { probe } = await import('../bucket/probe.ts');
      return probe(session, key, (tried) => ({ ...BLOCK_BLOB, ...blobHeaders(tried, options) }));
    },
    // Blocks need the right to overwrite, which one request doesn't.
    growsByParts: session.mayOverwrite(),
    canReplace: async () => session.mayOverwrite() && !(await isImmutable(session)),
    multipart: {
      partSize: 4 * MIB,
      // Whoever commits a blob drops the blocks that others have sent for it. One request has none.
      threshold: 256 * MIB,
      maxParts: 50_000,
      parallelism: Infinity,
      begin: async (key, _size, options) => beginBlocks(session, key, options),
      extend: (key, size, options) => extendBlocks(session, key, size, options),
    },
    listPage: (prefix, marker) => listPage(session, prefix, marker),
    remove: async (given) => {
      const key = (await markerOf(session, given)) ? given.slice(0, -1) : given;
      await unlessMissing(act(session, { method: 'DELETE', key }));
    },
  };
}

function head(session: Session, key: string): Promise<Reply | undefined> {
  return unlessMissing(act(session, { method: 'HEAD', key }));
}

function isFolder(reply: Reply | undefined): boolean {
  return reply?.header(FOLDER_HEADER) === 'true';
}

/** The blob that marks a folder, if `key` ends in a slash and is that of one. */
async function markerOf(session: Session, key: string): Promise<Reply | undefined> {
  const reply = /[^/]\/$/.test(key) ? await head(session, key.slice(0, -1)) : undefined;
  return isFolder(reply) ? reply : undefined;
}

/** A policy on a blob's versions lets a new version be written, and has another header. */
async function isImmutable(session: Session): Promise<boolean> {
  const { header } = await act(session, {
    method: 'HEAD',
    key: '',
    query: { restype: 'container' },
  });
  const isHeld = [header('x-ms-has-immutability-policy'), header('x-ms-has-legal-hold')].includes(
    'true',
  );
  return isHeld && header('x-ms-immutable-storage-with-versioning-enabled') !== 'true';
}

async function listPage(session: Session, prefix: string, marker: string): Promise<Page> {
  const query = {
    restype: 'container',
    comp: 'list',
    include: 'metadata',
    maxresults: '1000',
    ...(prefix && { prefix }),
    ...(marker && { marker }),
  };
  const xml = await ask(session, { method: 'GET', key: '', query }, 'EnumerationResults');
  const objects = xmlElements(xml, 'Blob').map((blob) => {
    const text = xmlText(blob, 'Name');
    const name =
      xmlElements(blob, 'Name')[0]?.attributes.Encoded === 'true' ? decodeURIComponent(text) : text;
    const isMarker = xmlElements(blob, 'Metadata')[0]?.children.some(
      (each) => each.name.toLowerCase() === 'hdi_isfolder' && each.text.toLowerCase() === 'true',
    );
    return {
      key: isMarker && !name.endsWith('/') ? `${name}/` : name,
      size: sizeOf(xmlText(blob, 'Content-Length')),
      modifiedMs: timeOf(xmlText(blob, 'Last-Modified')),
    };
  });
  const next = xmlText(xml, 'NextMarker');
  // An empty folder's own marker doesn't start with the prefix.
  const isEmptyFolder =
    objects.length === 0 && marker + next === '' && (await markerOf(session, prefix));
  return { objects: isEmptyFolder ? [{ key: prefix, size: 0 }] : objects, next };
}
