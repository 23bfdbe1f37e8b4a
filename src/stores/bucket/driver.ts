import type { Driver, Page } from '../driver.ts';
import { OWN_CRC_HEADER, sumNote } from '../header-checksums.ts';
import { isRefusal, unlessMissing } from '../store-error.ts';
import { sizeOf, timeOf } from '../wire.ts';
import { xmlElements, xmlText } from '../xml.ts';
import type { Bucket } from './bucket.ts';
import { newHeaders, sendBytes } from './bucket.ts';
import { act, ask } from './calls.ts';
import { begin, extend } from './multipart.ts';
import { get, stat } from './read.ts';
import { purger } from './versions.ts';

export function bucketDriver(bucket: Bucket): Driver {
  // Each try would leave an upload behind where there is no right to abort it.
  let refusesCopies = false;
  return {
    describe: bucket.describe,
    hasRanges: true,
    stat: (key) => stat(bucket, key),
    get: (key, start, end) => get(bucket, key, start, end),
    put: async (key, content, options) => {
      const headers = await newHeaders(bucket, key, options);
      if (bucket.vendor === 'x-amz')
        headers[OWN_CRC_HEADER] = sumNote(await content.digest('crc32'), content.size);
      await sendBytes(bucket, { method: 'PUT', key, headers, content });
    },
    probe: async (key, options) =>
      (await import('./probe.ts')).probe(bucket, key, (tried) =>
        newHeaders(bucket, tried, options),
      ),
    canReplace: bucket.canReplace,
    multipart: {
      ...bucket.limits,
      begin: (...given) => begin(bucket, ...given),
      extend: async (key, size, options) => {
        if (refusesCopies) return undefined;
        return extend(bucket, key, size, options).catch((error: unknown) => {
          refusesCopies = isRefusal(error) && error.status !== 412;
          throw error;
        });
      },
    },
    listPage: (prefix, token) => listPage(bucket, prefix, token),
    remove: async (key) => void (await unlessMissing(act(bucket, { method: 'DELETE', key }))),
    purge: purger(bucket),
  };
}

async function listPage(bucket: Bucket, prefix: string, token: string): Promise<Page> {
  const query = {
    ...(token && { 'continuation-token': token }),
    'encoding-type': 'url',
    'list-type': '2',
    ...(prefix && { prefix }),
  };
  const xml = await ask(bucket, { method: 'GET', key: '', query }, 'ListBucketResult');
  const isEscaped = xmlText(xml, 'EncodingType') === 'url';
  const unescape = (text: string): string => (isEscaped ? decodeURIComponent(text) : text);
  const objects = xmlElements(xml, 'Contents').map((entry) => ({
    key: unescape(xmlText(entry, 'Key').replaceAll('+', isEscaped ? ' ' : '+')),
    size: sizeOf(xmlText(entry, 'Size')),
    modifiedMs: timeOf(xmlText(entry, 'LastModified')),
  }));
  const isCut = xmlText(xml, 'IsTruncated') === 'true';
  const next = isCut ? xmlText(xml, 'NextContinuationToken') : '';
  if (isCut && next === '') throw new Error('the store cut a listing short and gave no way on');
  // OSS escapes its token too, and S3 doesn't.
  return { objects, next: bucket.vendor === 'x-oss' ? unescape(next) : next };
}
