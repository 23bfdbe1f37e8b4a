import type { Reply } from '../net/message.ts';
import type { Algorithm, Checksum } from './checksum.ts';
import { readChecksum } from './checksum.ts';

const AMAZON_ALGORITHMS = ['crc32', 'crc32c', 'crc64nvme', 'sha1', 'sha256'] as const;

/** Our note on an object in parts. With it, the ETag of its parts can be checked. */
export const PART_SIZE_HEADER = 'x-amz-meta-argoexec-part-size';
/** Our notes of a sum that was verified at the upload, where the store's own record doesn't tell. */
export const OWN_CRC_HEADER = 'x-amz-meta-argoexec-crc32';
export const OWN_MD5_HEADER = 'x-ms-meta-argoexec_md5';

/** It has the size, since some programs keep an object's metadata when they change its bytes. */
export function sumNote(sum: Buffer, size: number): string {
  return `${sum.toString('hex')}-${size}`;
}

/** What an answer's headers say of the whole object, the cheapest first. */
export function headerChecksums(reply: Reply, isS3: boolean): Checksum[] {
  const { header, status } = reply;
  // The sums are of the stored bytes, which the store or a proxy has recoded.
  const isDecoded =
    header('x-goog-stored-content-encoding') === 'gzip' && header('content-encoding') !== 'gzip';
  if (isDecoded || header('etag').startsWith('W/')) return [];
  const google = (name: Algorithm): Checksum[] =>
    readChecksum(
      name,
      new RegExp(`${name}=([^\\s,]*)`).exec(header('x-goog-hash'))?.[1] ?? '',
      'base64',
    );
  const alibaba = header('x-oss-hash-crc64ecma');
  // Azure keeps the MD5 that such a blob began with.
  const mayHaveGrown = /Append|Page/.test(header('x-ms-blob-type'));
  const md5 = header(status === 206 ? 'x-ms-blob-content-md5' : 'content-md5');
  const [ownMd5] = noted(reply, OWN_MD5_HEADER, 'md5');
  // For a range, they may be those of one part.
  const amazon = isS3 && status === 200 ? amazonChecksums(reply) : [];
  const tag = isS3 ? tagChecksum(reply, amazon.length > 0) : [];
  return [
    ...amazon,
    ...google('crc32c'),
    ...(/^\d+$/.test(alibaba)
      ? readChecksum('crc64ecma', BigInt(alibaba).toString(16).padStart(16, '0'), 'hex')
      : []),
    ...google('md5'),
    // Azure stores whatever MD5 it is told.
    ...readChecksum('md5', mayHaveGrown ? '' : md5, 'base64').map((each) => ({
      ...each,
      isHint: !ownMd5?.value.equals(each.value),
    })),
    // Artifactory's and Nexus's.
    ...readChecksum('sha1', header('x-checksum-sha1'), 'hex').map((each) => ({
      ...each,
      isHint: true,
    })),
    ...tag,
    // It only judges bytes that the ETag has called into doubt.
    ...(tag.length > 0 ? noted(reply, OWN_CRC_HEADER, 'crc32') : []),
  ];
}

function noted(reply: Reply, name: string, algorithm: Algorithm): Checksum[] {
  const [digest = '', size] = reply.header(name).split('-');
  return size === objectSize(reply) ? readChecksum(algorithm, digest, 'hex') : [];
}

function objectSize({ header }: Reply): string {
  return header('content-range').split('/')[1] ?? header('content-length');
}

function amazonChecksums({ header }: Reply): Checksum[] {
  const tagCount = /-(\d+)"?$/.exec(header('etag'))?.[1];
  const type = header('x-amz-checksum-type');
  // A store works this out from the parts' sums, and RustFS has done so wrongly.
  const isHint = tagCount !== undefined && !/^(AmazonS3|MinIO)/.test(header('server'));
  return AMAZON_ALGORITHMS.flatMap((algorithm) => {
    const [digest = '', count] = header(`x-amz-checksum-${algorithm}`).split('-');
    const found = readChecksum(algorithm, digest, 'base64');
    if (count !== undefined) return counted(found, count);
    if (type === 'FULL_OBJECT' || algorithm === 'crc64nvme')
      return found.map((each) => ({ ...each, isHint }));
    // Garage gives both kinds in one form.
    return counted(found, tagCount).map((each) => ({ ...each, isHint, mayBeOfBytes: type === '' }));
  });
}

/** AWS's ETag is an MD5, but for the cases that it lists. Other stores' may only look like one. */
function tagChecksum(reply: Reply, hasOtherSum: boolean): Checksum[] {
  const { header } = reply;
  const [, digest = '', count] = /^"?([\da-f]{32})(?:-(\d+))?"?$/.exec(header('etag')) ?? [];
  const encryption = header('x-amz-server-side-encryption');
  const isOpaque =
    encryption.includes('kms') ||
    /EXPRESS|OUTPOSTS|FSX/.test(header('x-amz-storage-class')) ||
    [
      'x-amz-server-side-encryption-customer-algorithm',
      'x-static-large-object',
      'x-object-manifest',
    ].some(header);
  if (isOpaque) return [];
  const found = counted(readChecksum('md5', digest, 'hex'), count);
  if (!count) return found.map((each) => ({ ...each, isHint: true }));
  // Each store has its own way to the tag of several parts. Most take the MD5 of the parts' MD5s.
  // SeaweedFS does so only for parts that were sent to it, as ours are, and not for copied ones.
  const isOurs =
    Math.ceil(Number(objectSize(reply)) / Number(header(PART_SIZE_HEADER))) === Number(count);
  const isCeph = header('x-rgw-object-type') === 'Normal';
  // The store has verified each of our parts. Beside another sum, only bytes that match neither fail.
  if (isOurs && !encryption && (hasOtherSum || isCeph || header('seaweed-x-amz-etag') !== ''))
    return found;
  const isKnown = !encryption && (isCeph || header('server').startsWith('MinIO'));
  return isKnown || header('server') === 'AmazonS3'
    ? found.map((each) => ({ ...each, isHint: true }))
    : [];
}

function counted(checksums: Checksum[], count: string | undefined): Checksum[] {
  if (count === undefined) return checksums;
  const partCount = Number(count);
  return Number.isInteger(partCount) && partCount >= 1 && partCount <= 10_000
    ? checksums.map((each) => ({ ...each, partCount }))
    : [];
}
