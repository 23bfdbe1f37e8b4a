import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { checksumOf } from '../../../src/archive/tar-format.ts';
import { unpack } from '../../../src/archive/unpack.ts';
import { writeTar } from '../../../src/archive/write-tar.ts';
import { writeZip } from '../../../src/archive/write-zip.ts';
import { placeInput } from '../../../src/artifacts/load/place.ts';
import { bytesFrom, itemsOf, load, pack } from '../../support/archives.ts';
import { needsProgram, scratchFolder, seeded } from '../../support/process.ts';
import { describeTree, randomTree } from '../../support/trees.ts';

const WRITERS = { tar: writeTar, zip: writeZip };
const archiveOf = (entries, format = 'tar') =>
  bytesFrom(WRITERS[format](itemsOf(entries), Buffer.alloc(0)));
const tgzOf = async (entries) => gzipSync(await archiveOf(entries));
const read = (...parts) => fs.readFileSync(join(...parts), 'utf8');

describe('what an input becomes', () => {
  test('one top-level entry becomes the path, and several a folder', async (t) => {
    expect(read(await load(t, await tgzOf([['any', 'one']])))).toBe('one');
    expect(read(await load(t, await tgzOf([['any/f', 'two']])), 'f')).toBe('two');
    const both = await load(
      t,
      await tgzOf([
        ['a', '1'],
        ['/b', '2'],
      ]),
    );
    expect(fs.readdirSync(both)).toEqual(['a', 'b']);
  });

  test('every file has its recorded mode, whatever the umask does to it', async (t) => {
    const modes = [0o600, 0o666, 0o400, 0o600, 0o666, 0o400];
    const tgz = await tgzOf(modes.map((mode, index) => [`f${index}`, { kind: 'file', mode }]));
    const before = process.umask(0o027);
    const folder = await load(t, tgz).finally(() => process.umask(before));
    const modeOf = (name) => fs.statSync(join(folder, name)).mode & 0o777;
    expect(fs.readdirSync(folder).map(modeOf)).toEqual(modes);
  });

  test('without `archive`, only a tgz is unpacked', async (t) => {
    const [tar, zip] = await Promise.all(
      ['tar', 'zip'].map((format) => archiveOf([['f', 'x']], format)),
    );
    for (const bytes of [
      tar,
      zip,
      gzipSync('text'),
      gzipSync(Buffer.alloc(9000, 'a')),
      Buffer.alloc(0),
    ]) {
      expect(fs.readFileSync(await load(t, bytes))).toEqual(bytes);
    }
    expect(fs.readFileSync(await load(t, gzipSync(tar), { format: 'none' }))).toEqual(
      gzipSync(tar),
    );
    expect(read(await load(t, tar, { format: 'tar' }))).toBe('x');
  });

  test('a tgz of several gzip members, with padding behind it, loads', async (t) => {
    const tar = await archiveOf([['f', 'x'.repeat(2000)]]);
    const parts = [
      gzipSync(tar.subarray(0, 1000)),
      gzipSync(tar.subarray(1000)),
      Buffer.alloc(1_200_000),
    ];
    expect(read(await load(t, Buffer.concat(parts)))).toHaveLength(2000);
  });

  test('`mode` goes to the top entry, and with `recurseMode` to all but links', async (t) => {
    const outside = join(scratchFolder(t), 'outside');
    fs.writeFileSync(outside, '', { mode: 0o600 });
    const tgz = await tgzOf([
      ['d/sub/f', 'x'],
      ['d/link', { link: outside }],
    ]);
    const modesOf = (path) =>
      ['.', 'sub/f'].map((name) => fs.statSync(join(path, name)).mode & 0o777);
    expect(modesOf(await load(t, tgz, { mode: 0o710 }))).toEqual([0o710, 0o755]);
    expect(modesOf(await load(t, tgz, { mode: 0o710, recursesMode: true }))).toEqual([
      0o710, 0o710,
    ]);
    expect(fs.statSync(outside).mode & 0o777).toBe(0o600);
  });

  test('setuid is dropped, and the last entry of a name wins', async (t) => {
    const entries = [
      ['f', { link: '/x' }],
      ['f', 'old'],
      ['f', { kind: 'file', mode: 0o6755 }],
    ];
    expect(fs.lstatSync(await load(t, await tgzOf(entries)))).toMatchObject({
      mode: 0o100755,
      size: 0,
    });
  });

  test("a folder that is there keeps its files, and its links aren't followed", async (t) => {
    const [destination, outside] = [scratchFolder(t), scratchFolder(t)];
    fs.writeFileSync(join(destination, 'kept'), 'old');
    fs.symlinkSync(outside, join(destination, 'sub'));
    await load(t, await tgzOf([['d/sub/f', 'new']]), {}, destination);
    expect(fs.readdirSync(destination, { recursive: true })).toEqual(['kept', 'sub', 'sub/f']);
    expect(fs.readdirSync(outside)).toEqual([]);
  });
});

describe.for(['tar', 'zip'])('a hostile %s', (format) => {
  const cases = {
    'a name that climbs': [() => [['a/../../../outside/f', 'x']], 'outside the destination'],
    'a file behind a link': [
      (outside) => [
        ['l', { link: outside }],
        ['l/f', 'x'],
      ],
      'written through it',
    ],
    'a link behind a link': [
      (outside) => [
        ['l', { link: outside }],
        ['l/m', { link: '/' }],
      ],
      'written through it',
    ],
    'nothing but a link': [(outside) => [['l', { link: outside }]], 'only entry is a symlink'],
    'a file below a file': [
      () => [
        ['f', 'x'],
        ['f/g', 'x'],
      ],
      'another entry is a file',
    ],
    'endless depth': [() => [[`${'d/'.repeat(600)}f`, 'x']], 'more than 512 folders deep'],
  };
  test.for(Object.keys(cases))('with %s is refused, and leaves nothing', async (name, t) => {
    const folder = scratchFolder(t);
    fs.mkdirSync(join(folder, 'outside'));
    const [entriesFor, message] = cases[name];
    const archive = await archiveOf(entriesFor(join(folder, 'outside')), format);
    await expect(load(t, archive, { format }, join(folder, 'input'))).rejects.toThrow(message);
    expect(fs.readdirSync(folder, { recursive: true })).toEqual(['outside']);
  });
});

test.for(['../secret', 'l/secret'])(
  'a hard link to %s reaches nothing outside',
  async (target, t) => {
    const folder = scratchFolder(t);
    fs.writeFileSync(join(folder, 'secret'), 'x');
    const tar = await archiveOf([
      ['l', { link: folder }],
      ['h', { link: target }],
    ]);
    const header = tar.subarray(512, 1024);
    header.write('1', 156);
    header.write(checksumOf(header).toString(8).padStart(6, '0'), 148);
    await expect(load(t, tar, { format: 'tar' }, join(folder, 'input'))).rejects.toThrow(target);
    expect(fs.statSync(join(folder, 'secret')).nlink).toBe(1);
  },
);

describe('a damaged archive', () => {
  async function sample(t, format) {
    const root = join(scratchFolder(t), 'root');
    randomTree(root, 11, { entries: 8 });
    return { root, bytes: fs.readFileSync(await pack(t, root, format)) };
  }

  test.for(['tar', 'zip'])('is an error wherever a %s is cut', async (format, t) => {
    const { bytes } = await sample(t, format);
    const { below } = seeded(1);
    const sizes = [
      20,
      bytes.length - 1,
      bytes.length - 8,
      ...Array.from({ length: 12 }, () => 3 + below(bytes.length - 3)),
    ];
    for (const size of sizes) {
      const spec = format === 'zip' ? { format } : {};
      await expect(load(t, bytes.subarray(0, size), spec), `${size} bytes`).rejects.toThrow();
    }
  });

  test('is an error if a bit of a tgz is flipped, unless the tree is the same', async (t) => {
    const { root, bytes } = await sample(t, 'tar');
    const { below } = seeded(2);
    for (let round = 0; round < 20; round++) {
      const damaged = Buffer.from(bytes);
      damaged[round === 0 ? bytes.length - 6 : 10 + below(bytes.length - 10)] ^= 1 << below(8);
      const loaded = await load(t, damaged, { format: 'tar' }).catch(() => undefined);
      if (round === 0) expect(loaded).toBeUndefined();
      if (loaded) expect(describeTree(loaded)).toEqual(describeTree(root));
    }
  });

  test("is an error if a zip's file or a small tgz fails its checksum", async (t) => {
    const zip = await archiveOf([['f', 'content']], 'zip');
    zip[zip.indexOf('content')] ^= 1;
    await expect(load(t, zip, { format: 'zip' })).rejects.toThrow('"f": fails its checksum');
    const tgz = await tgzOf([['f', 'content']]);
    tgz[tgz.length - 6] ^= 1;
    await expect(load(t, tgz)).rejects.toThrow('corrupt');
  });

  test('is an error if a tar ends between two entries, even one that was gzipped afterwards', async (t) => {
    const tar = await archiveOf([
      ['a', '1'],
      ['b', '2'],
    ]);
    await expect(load(t, tar.subarray(0, 1024), { format: 'tar' })).rejects.toThrow('cut short');
    await expect(load(t, gzipSync(tar.subarray(0, 1024)))).rejects.toThrow('cut short');
  });

  test('is an error if a zip is cut behind another zip that it holds', async (t) => {
    const inner = await archiveOf([['inner', 'x']], 'zip');
    const cwd = scratchFolder(t);
    needsProgram(t, 'zip');
    for (const name of ['a.txt', 'b.zip'])
      fs.writeFileSync(join(cwd, name), name[0] === 'a' ? 'text' : inner);
    execFileSync('zip', ['-q0', 'outer.zip', 'a.txt', 'b.zip'], { cwd });
    const cut = fs.readFileSync(join(cwd, 'outer.zip')).subarray(0, -30);
    await expect(load(t, cut, { format: 'zip' })).rejects.toThrow('cut short');
  });

  test('is an error if an early bit behind the magic bytes is flipped, and never the raw file', async (t) => {
    const tgz = await tgzOf([['f', 'content']]);
    for (let at = 3; at < 60; at++) {
      const damaged = Buffer.from(tgz);
      damaged[at] ^= 1 << (at % 8);
      const loaded = await load(t, damaged).catch(() => undefined);
      if (loaded) expect(read(loaded), `byte ${at}`).toBe('content');
    }
  });
});

test.for(['gnu', 'posix --sparse-version=0.0', 'posix --sparse-version=0.1', 'posix'])(
  'a sparse file of `tar --format=%s` loads with its holes',
  async (format, t) => {
    const cwd = scratchFolder(t);
    fs.mkdirSync(join(cwd, 'd'));
    await using file = await fs.promises.open(join(cwd, 'd/holes'), 'w');
    for (let piece = 1; piece < 50; piece++) await file.write(`piece ${piece}`, piece * 65_536);
    await file.truncate(8 * 2 ** 20);
    fs.writeFileSync(join(cwd, 'd/next'), 'behind it');
    execFileSync('sh', ['-c', `tar -S --format=${format} --sort=name -czf a.tgz d`], { cwd });
    const loaded = await load(t, join(cwd, 'a.tgz'));
    expect(describeTree(loaded)).toEqual(describeTree(join(cwd, 'd')));
    expect(fs.statSync(join(loaded, 'holes')).blocks * 512).toBeLessThan(2 ** 20);
  },
);

test('our tgz keeps an edit to one of two hard-linked names, made by another tool', async (t) => {
  const second = { kind: 'file', link: 'd/a', size: 4, content: [Buffer.from('same')] };
  const tar = await archiveOf([
    ['d/a', 'same'],
    ['d/b', second],
    ['d/c', second],
  ]);
  tar.write('edit', tar.lastIndexOf('same'));
  const loaded = await load(t, gzipSync(tar));
  expect(['a', 'b', 'c'].map((name) => read(loaded, name))).toEqual(['same', 'same', 'edit']);
  expect(fs.statSync(join(loaded, 'a')).nlink).toBe(2);
});

test("an entry behind one of the archive's own links lands where that leads", async (t) => {
  const entries = [['d/real'], ['d/alias', { link: 'real' }], ['d/alias/f', 'x']];
  expect(read(await load(t, await tgzOf(entries)), 'real/f')).toBe('x');
});

test(
  'a folder that a step swaps for a link during the unpacking gets nothing',
  { retry: 0 },
  async (t) => {
    const [root, outside] = [join(scratchFolder(t), 'root'), scratchFolder(t)];
    async function* items() {
      yield* itemsOf([['d/first', 'x']]);
      fs.renameSync(join(root, 'd'), join(root, 'moved'));
      fs.symlinkSync(outside, join(root, 'd'));
      yield* itemsOf([
        ['d/second', 'x'],
        ['other', 'x'],
        ['d/third', 'x'],
      ]);
    }
    const unpacking = unpack(items(), root, { files: 0, folders: 0 }, new AbortController().signal);
    await expect(unpacking).rejects.toThrow('"d/third": is reached through a link');
    expect(fs.readdirSync(outside)).toEqual([]);
  },
);

test(
  "an input lands in no other folder if a step swaps its path's parent meanwhile",
  { retry: 0 },
  async (t) => {
    const [volume, outside] = [scratchFolder(t), scratchFolder(t)];
    const make = async (scratch) => {
      fs.writeFileSync(`${scratch}/made`, 'x');
      fs.renameSync(join(volume, 'd'), join(volume, 'moved'));
      fs.symlinkSync(outside, join(volume, 'd'));
      fs.writeFileSync(join(outside, 'input'), 'secret', { mode: 0o600 });
      return Buffer.from(`${scratch}/made`);
    };
    await placeInput({ mode: 0o666 }, join(volume, 'd/input'), make, volume);
    expect([read(volume, 'moved/input'), read(outside, 'input')]).toEqual(['x', 'secret']);
    expect(fs.statSync(join(outside, 'input')).mode & 0o777).toBe(0o600);
  },
);

describe('a zip loads, as it does in Go,', () => {
  const surroundings = {
    'behind a launcher script': ['#!/bin/sh\nexec java -jar "$0"\n', ''],
    'padded with zeros to a whole block, as bsdtar pipes it': ['', '\0'.repeat(10_000)],
    'with other bytes behind it': ['', 'a signature'],
  };
  test.for(Object.keys(surroundings))('%s', async (how, t) => {
    const [before, after] = surroundings[how].map((text) => Buffer.from(text));
    const zip = Buffer.concat([before, await archiveOf([['f', 'content']], 'zip'), after]);
    expect(read(await load(t, zip, { format: 'zip' }))).toBe('content');
  });
});
