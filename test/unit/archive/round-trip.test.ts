import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { gzip } from '../../../src/archive/deflate.ts';
import { readTar } from '../../../src/archive/read-tar.ts';
import { readZip } from '../../../src/archive/read-zip.ts';
import { writeTar } from '../../../src/archive/write-tar.ts';
import { writeZip } from '../../../src/archive/write-zip.ts';
import { bytesOf } from '../../../src/tree/item.ts';
import { bytesFrom, itemsOf, load, pack } from '../../support/archives.ts';
import { needsProgram, scratchFolder, seeded } from '../../support/process.ts';
import { describeTree, randomTree } from '../../support/trees.ts';

const NO_ROOT = Buffer.alloc(0);

function treeOf(t, seed, options) {
  const folder = scratchFolder(t);
  randomTree(join(folder, 'root'), seed, options);
  return { folder, root: join(folder, 'root') };
}

describe.for([1, 2, 3, 4])('the random tree of seed %i', (seed) => {
  test('survives our tgz', async (t) => {
    const { root } = treeOf(t, seed);
    const level = [-1, -2, 0, 9][seed % 4];
    expect(describeTree(await load(t, await pack(t, root, 'tar', level)))).toEqual(
      describeTree(root),
    );
  });

  test('survives our zip, with copies for hard links', async (t) => {
    const { root } = treeOf(t, seed);
    const loaded = await load(t, await pack(t, root, 'zip'), { format: 'zip' });
    expect(describeTree(loaded)).toEqual(describeTree(root, ['links']));
  });

  test('is read from our tgz by GNU tar, without a warning', async (t) => {
    const { root } = treeOf(t, seed);
    const folder = scratchFolder(t);
    const script = 'tar -xpzf "$0" --warning=no-timestamp 2>&1';
    const said = execFileSync('sh', ['-c', script, await pack(t, root, 'tar')], { cwd: folder });
    expect(String(said)).toBe('');
    expect(describeTree(join(folder, 'root'))).toEqual(describeTree(root, ['links']));
  });

  test.for(['gnu', 'posix'])('is loaded from `tar --format=%s -czf x.tgz .`', async (format, t) => {
    const { folder, root } = treeOf(t, seed);
    execFileSync('tar', [`--format=${format}`, '-czf', '../x.tgz', '.'], { cwd: root });
    expect(describeTree(await load(t, join(folder, 'x.tgz')))).toEqual(describeTree(root));
  });
});

describe('Info-ZIP', () => {
  const env = { PATH: process.env.PATH, LC_ALL: 'C.UTF-8' };

  test.for([[], ['-fz'], ['-0']])('writes zips that load, with %j', async (flags, t) => {
    needsProgram(t, 'zip');
    const { folder, root } = treeOf(t, 5);
    execFileSync('zip', ['-qry', ...flags, 'x.zip', 'root'], { cwd: folder, env });
    const loaded = await load(t, join(folder, 'x.zip'), { format: 'zip' });
    expect(describeTree(loaded)).toEqual(describeTree(root, ['links']));
  });

  test('reads our zip', async (t) => {
    needsProgram(t, 'unzip');
    const { root } = treeOf(t, 6, { isPlain: true });
    const cwd = scratchFolder(t);
    execFileSync('unzip', ['-qK^', await pack(t, root, 'zip')], { cwd, env });
    expect(describeTree(join(cwd, 'root'))).toEqual(describeTree(root));
  });

  test('and we read our zip of more than 65,535 entries', async (t) => {
    needsProgram(t, 'unzip');
    const path = join(scratchFolder(t), 'x.zip');
    const entries = Array.from({ length: 66_000 }, (_, index) => [`f${index}`, '']);
    fs.writeFileSync(path, await bytesFrom(writeZip(itemsOf(entries), NO_ROOT)));
    expect(String(execFileSync('unzip', ['-Zt', path]))).toMatch(/^66000 files/);
    await using file = await fs.promises.open(path);
    const names = await Array.fromAsync(readZip(file.fd), ({ name }) => String(name));
    expect(names).toEqual(entries.map(([name]) => name));
  });
});

test("a zip's directory holds on to little more memory than its own bytes", async () => {
  const entries = Array.from({ length: 500 }, (_, index) => [`f${index}`, 'x'.repeat(20_000)]);
  const held = new Set();
  for await (const chunk of writeZip(itemsOf(entries), NO_ROOT)) {
    if (chunk.indexOf('PK\x01\x02') === 0) held.add(chunk.buffer);
  }
  const bytes = [...held].reduce((sum, { byteLength }) => sum + byteLength, 0);
  expect(bytes / entries.length).toBeGreaterThan(46);
  expect(bytes / entries.length).toBeLessThan(300);
});

test('a zip from Windows loads: backslashes, no modes', async (t) => {
  const name = Buffer.from('top\\café.txt');
  const zip = await bytesFrom(writeZip(itemsOf([[name, 'text']]), NO_ROOT));
  zip[zip.indexOf('PK\x01\x02') + 5] = 0;
  const loaded = await load(t, zip, { format: 'zip' });
  expect(fs.readFileSync(join(loaded, 'café.txt'), 'utf8')).toBe('text');
  expect(fs.statSync(join(loaded, 'café.txt')).mode & 0o111).toBe(0);
});

test('a tar header holds a size over 8 GiB, a large UID and a time before 1970', async () => {
  const facts = { kind: 'file', size: 9 * 2 ** 30, uid: 4e9, modified: -86_400 };
  const headers = await bytesFrom(writeTar(itemsOf([['big', facts]]), NO_ROOT));
  const script = 'TZ=UTC tar -tv --numeric-owner 2>/dev/null || true';
  const listed = String(execFileSync('sh', ['-c', script], { input: headers }));
  expect(listed).toMatch(/4000000000\/0 +9663676416 1969-12-31 00:00 big/);
  const { value } = await readTar(bytesOf(headers))[Symbol.asyncIterator]().next();
  expect(value).toMatchObject({ size: facts.size, modified: facts.modified });
});

describe('gzip', () => {
  test('is within 5% of zlib on text, and adds almost nothing to noise', async () => {
    const { below } = seeded(7);
    const rows = Array.from(
      { length: 150_000 },
      (_, index) => `${index},user${below(5000)},${below(1e6)}\n`,
    );
    const [text, noise] = [Buffer.from(rows.join('')), randomBytes(3_000_000)];
    const packed = await Promise.all(
      [text, noise].map((bytes) => bytesFrom(gzip(bytesOf(bytes), -1))),
    );
    expect(packed[0].length).toBeLessThan(gzipSync(text).length * 1.05);
    expect(packed[1].length).toBeLessThan(noise.length * 1.001);
    expect(gunzipSync(packed[0]).equals(text) && gunzipSync(packed[1]).equals(noise)).toBe(true);
  });

  test.for([0, 1, 2 ** 19 - 1, 2 ** 19, 2 ** 22 + 1])('keeps %i bytes', async (size) => {
    const bytes = Buffer.alloc(size, 'abcdefghijk');
    expect(gunzipSync(await bytesFrom(gzip(bytesOf(bytes), -1))).equals(bytes)).toBe(true);
  });
});
