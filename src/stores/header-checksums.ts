import type { Reply } from '../net/message.ts';
import type { Algorithm, Checksum } from './checksum.ts';
import { readChecksum } from './checksum.ts';

const AMAZON_ALGORITHMS = ['crc32', 'crc32c', 'crc64nvme', 'sha1', 'sha256'] as const;

/** Our note on an object whose store may keep no CRC. With it, the ETag of its parts can be checked. */
export const PART_SIZE_HEADER = 'x-amz-meta-argoexec-part-size';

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
  return [
    // For a range, they may be those of one part.
    ...(isS3 && status === 200 ? amazonChecksums(reply) : []),
    ...google('crc32c'),
    ...(/^\d+$/.test(alibaba)
      ? readChecksum('crc64ecma', BigInt(alibaba).toString(16).padStart(16, '0'), 'hex')
      : []),
    ...google('md5'),
    ...(mayHaveGrown ? [] : readChecksum('md5', md5, 'base64')),
    // Artifactory's and Nexus's.
    ...readChecksum('sha1', header('x-checksum-sha1'), 'hex'),
    ...(isS3 ? tagChecksum(reply) : []),
  ];
}

function amazonChecksums({ header }: Reply): Checksum[] {
  const tagCount = /-(\d+)"?$/.exec(header('etag'))?.[1];
  const type = header('x-amz-checksum-type');
  return AMAZON_ALGORITHMS.flatMap((algorithm) => {
    const [digest = '', count] = header(`x-amz-checksum-${algorithm}`).split('-');
    const found = readChecksum(algorithm, digest, 'base64');
    if (count !== undefined || type === 'FULL_OBJECT' || algorithm === 'crc64nvme')
      return counted(found, count);
    // Garage gives both kinds in one form.
    return counted(found, tagCount).map((each) => ({ ...each, mayBeOfBytes: type === '' }));
  });
}

/** S3's ETag is an MD5, but for the cases that its documentation lists. */
function tagChecksum({ header }: Reply): Checksum[] {
  const [, digest = '', count] = /^"?([\da-f]{32})(?:-(\d+))?"?$/.exec(header('etag')) ?? [];
  const objectSize = Number(header('content-length'));
  const encryption = header('x-amz-server-side-encryption');
  const isOpaque =
    encryption.includes('kms') ||
    /EXPRESS|OUTPOSTS|FSX/.test(header('x-amz-storage-class')) ||
    [
      'x-amz-server-side-encryption-customer-algorithm',
      'x-static-large-object',
      'x-object-manifest',
    ].some(header);
  // Each store has its own way to the tag of several parts. These take the MD5 of the parts' MD5s.
  // SeaweedFS does so only for parts that were sent to it, as ours are, and not for copied ones.
  const isOurs = Math.ceil(objectSize / Number(header(PART_SIZE_HEADER))) === Number(count);
  const isKnown =
    header('server').startsWith('MinIO') ||
    header('x-rgw-object-type') === 'Normal' ||
    (isOurs && header('seaweed-x-amz-etag') !== '');
  const joinsParts = header('server') === 'AmazonS3' || (isKnown && !encryption);
  return isOpaque || (count && !joinsParts)
    ? []
    : counted(readChecksum('md5', digest, 'hex'), count);
}

function counted(checksums: Checksum[], count: string | undefined): Checksum[] {
  if (count === undefined) return checksums;
  const partCount = Number(count);
  return Number.isInteger(partCount) && partCount >= 1 && partCount <= 10_000
    ? checksums.map((each) => ({ ...each, partCount }))
    : [];
}
