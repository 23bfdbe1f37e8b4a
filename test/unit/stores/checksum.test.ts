import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { startHasher } from '../../../src/stores/checksum.ts';
import { joinCrcs } from '../../../src/stores/crc.ts';
import { headerChecksums } from '../../../src/stores/header-checksums.ts';
import { seeded } from '../../support/process.ts';
import { noise } from '../../support/stores/context.ts';

/** The published sums of "123456789". */
const CHECK_VALUES = [
  ['crc32', 'cbf43926'],
  ['crc32c', 'e3069283'],
  ['crc64ecma', '995dc9bbdf1939fa'],
  ['crc64nvme', 'ae8b14860a799888'],
];

async function digest(kind, ...chunks) {
  const hasher = await startHasher(kind);
  for (const chunk of chunks) hasher.update(Buffer.from(chunk));
  return hasher.digest();
}

function cut(bytes, random) {
  const ends = Array.from({ length: 5 }, () => random.below(bytes.length)).sort((a, b) => a - b);
  return [0, ...ends].map((start, index) => bytes.subarray(start, ends[index]));
}

test.for(CHECK_VALUES)('%s is the standard one', async ([algorithm, value]) => {
  expect((await digest({ algorithm }, '1234', '', '56789')).toString('hex')).toBe(value);
});

test.for(CHECK_VALUES)('the %s of pieces can be joined', async ([algorithm]) => {
  const random = seeded(1);
  for (const size of [1, 9, 70_001]) {
    const pieces = [];
    for (const piece of cut(noise(size), random))
      pieces.push({ size: piece.length, value: await digest({ algorithm }, piece) });
    expect(joinCrcs(algorithm, pieces)).toEqual(await digest({ algorithm }, noise(size)));
  }
});

test("the digest of parts doesn't depend on how the bytes arrive", async () => {
  const random = seeded(2);
  const md5 = (bytes) => createHash('md5').update(bytes).digest();
  for (let round = 0; round < 50; round++) {
    const parts = cut(noise(40), random);
    const kind = {
      algorithm: 'md5',
      partCount: parts.length,
      partSizes: parts.map(({ length }) => length),
    };
    expect(await digest(kind, ...cut(noise(40), random))).toEqual(
      md5(Buffer.concat(parts.map(md5))),
    );
  }
});

const MD5 = 'a'.repeat(32);
const CRC = 'AAAAAA==';
const MD5_64 = Buffer.from(MD5, 'hex').toString('base64');

test.for([
  [{ etag: `"${MD5}"`, 'x-amz-checksum-crc32': CRC }, 'crc32 md5'],
  [{ etag: `"${MD5}"`, 'x-amz-checksum-crc32': CRC, status: 206 }, 'md5'],
  [{ etag: `"${MD5}"`, 'x-amz-server-side-encryption': 'AES256' }, 'md5'],
  [{ etag: `"${MD5}"`, 'x-amz-server-side-encryption': 'aws:kms:dsse' }, ''],
  [{ etag: `"${MD5}"`, 'x-amz-server-side-encryption-customer-algorithm': 'AES256' }, ''],
  [{ etag: `"${MD5}"`, 'x-static-large-object': 'True' }, ''],
  [{ etag: `W/"${MD5}"`, 'x-amz-checksum-crc32': CRC }, ''],
  [{ etag: `"${MD5}-3"`, server: 'AmazonS3' }, 'md5/3'],
  [{ etag: `"${MD5}-3"`, 'x-rgw-object-type': 'Normal' }, 'md5/3'],
  [{ etag: `"${MD5}-3"`, server: 'nginx' }, ''],
  [{ etag: `"${MD5}-3"`, 'x-amz-checksum-crc32c': `${CRC}-3` }, 'crc32c/3'],
  [
    { etag: `"${MD5}-3"`, 'x-amz-checksum-crc32': CRC, 'x-amz-checksum-type': 'FULL_OBJECT' },
    'crc32',
  ],
  [{ 'x-goog-hash': `crc32c=${CRC}, md5=${MD5_64}` }, 'crc32c md5'],
  [{ 'x-goog-hash': `crc32c=${CRC}`, 'x-goog-stored-content-encoding': 'gzip' }, ''],
  [{ 'x-oss-hash-crc64ecma': '11051210869376104954' }, 'crc64ecma'],
  [{ 'content-md5': MD5_64, status: 206 }, ''],
  [{ 'x-ms-blob-content-md5': MD5_64, status: 206 }, 'md5'],
  [{ 'content-md5': MD5_64, 'x-ms-blob-type': 'AppendBlob' }, ''],
  [{ 'content-md5': MD5 }, ''],
])('%j vouches for %j', ([{ status = 200, ...headers }, expected]) => {
  const found = headerChecksums({ status, header: (name) => headers[name] ?? '' }, true);
  expect(
    found
      .map(({ algorithm, partCount }) => algorithm + (partCount ? `/${partCount}` : ''))
      .join(' '),
  ).toBe(expected);
});
