import { randomBytes } from 'node:crypto';
import type { Json } from '../../base/json.ts';
import { field, textOf } from '../../base/json.ts';
import type { Reply } from '../../net/client.ts';
import type { Bucket } from '../bucket.ts';
import { ask } from '../bucket.ts';
import { contentTypeOf } from '../content-type.ts';
import type { Driver, Page, Upload } from '../driver.ts';
import { garbled, unlessMissing } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import {
  downloadOf,
  lengthOf,
  MIB,
  parseUrl,
  rangeHeader,
  readBucketName,
  textContent,
} from '../wire.ts';
import { element, xmlElements, xmlText } from '../xml.ts';
import { openAzureSession } from './session.ts';

type Session = Pick<Bucket, 'call'>;

/** Azure Blob Storage. With a hierarchical namespace, a folder is shown as a marker. */
export function openAzure(json: Json, context: StoreContext): Driver {
  const endpoint = field(json, 'endpoint');
  const url = parseUrl(endpoint.at, textOf(endpoint));
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${readBucketName(field(json, 'container'))}`;
  const session = { call: openAzureSession(json, url, context) };
  const head = async (key: string): Promise<Reply | undefined> => {
    const reply = key ? await unlessMissing(session.call({ method: 'HEAD', key })) : undefined;
    reply?.discard();
    return reply;
  };
  const isFolder = (reply: Reply | undefined): boolean =>
    reply?.header('x-ms-meta-hdi_isfolder') === 'true';
  return {
    describe: (key) => `${url.origin}${url.pathname}/${key}`,
    hasRanges: true,
    stat: async (key) => {
      const reply = await head(key);
      return reply && !isFolder(reply) ? { key, size: lengthOf(reply) } : undefined;
    },
    get: async (key, start, end) =>
      downloadOf(await session.call({ method: 'GET', key, headers: rangeHeader(start, end) })),
    put: async (key, content) => {
      const headers = { 'x-ms-blob-type': 'BlockBlob', ...typeHeader(key) };
      await ask(session, { method: 'PUT', key, headers, content });
    },
    multipart: {
      partSize: 4 * MIB,
      maxParts: 50_000,
      parallelism: 8,
      begin: async (key) => blockUpload(session, key),
    },
    listPage: (prefix, marker) => listPage(session, prefix, marker),
    remove: async (given) => {
      const bare = given.replace(/\/$/, '');
      const key = bare !== given && isFolder(await head(bare)) ? bare : given;
      await unlessMissing(ask(session, { method: 'DELETE', key }));
    },
  };
}

function typeHeader(key: string): Record<string, string> {
  return { 'x-ms-blob-content-type': contentTypeOf(key) };
}

function blockUpload(session: Session, key: string): Upload {
  const attempt = randomBytes(16).toString('hex');
  const ids: string[] = [];
  return {
    putPart: async (content, { number }) => {
      // A blob's blocks need IDs of one length, and Azure's Go client leaves some of 64 bytes.
      const blockid = btoa(attempt + String(number).padStart(32, '0'));
      await ask(session, { method: 'PUT', key, query: { comp: 'block', blockid }, content });
      ids[number - 1] = blockid;
    },
    complete: async () => {
      const list = element('BlockList', ids.map((id) => element('Latest', id)).join(''));
      const content = textContent(`<?xml version="1.0" encoding="utf-8"?>${list}`);
      const query = { comp: 'blocklist' };
      await ask(session, { method: 'PUT', key, query, headers: typeHeader(key), content });
    },
    // There is no such call. Loose blocks are invisible, and Azure drops them after a week.
    abort: async () => {},
  };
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
  const body = await (await session.call({ method: 'GET', key: '', query })).text();
  if (!body.includes('</EnumerationResults>')) throw garbled('the answer is no listing');
  const objects = xmlElements(body, 'Blob').map((blob) => {
    const text = xmlText(blob, 'Name');
    const name = blob.includes('<Name Encoded="true"') ? decodeURIComponent(text) : text;
    const isFolder = /<hdi_isfolder>true</i.test(blob) && !name.endsWith('/');
    return { key: isFolder ? `${name}/` : name, size: Number(xmlText(blob, 'Content-Length')) };
  });
  return { objects, next: xmlText(body, 'NextMarker') };
}
