import { closeSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { beforeAll, expect, test, vi } from 'vitest';
import { buildCodecs } from '../../../scripts/build/codecs.ts';
import { OWN_ARCH } from '../../../scripts/build/tools.ts';
import { FAILED, loadCodecs } from '../../../src/base/codecs.ts';
import { hold } from '../../../src/base/slabs.ts';
import { Budget } from '../../../src/stores/transfer/budget.ts';
import { backlogInFile, backlogInMemory } from '../../../src/stores/transfer/md5-backlogs.ts';
import { Md5Lanes } from '../../../src/stores/transfer/md5-lanes.ts';
import { scratchFolder, seeded } from '../../support/process.ts';
import { checksumOf } from '../../support/stores/checksums.ts';
import { MIB, noise } from '../../support/stores/context.ts';

let codecs;
beforeAll(() => void (codecs = loadCodecs(buildCodecs(OWN_ARCH))));

function scratchFile(t) {
  const fd = openSync(join(scratchFolder(t), 'file'), 'w');
  t.onTestFinished(() => closeSync(fd));
  return fd;
}

const BACKLOGS = {
  memory: () => backlogInMemory(codecs, new Budget(128 * MIB), false),
  'the file': (fd) => backlogInFile(codecs, fd, MIB),
};

test.for(Object.keys(BACKLOGS))(
  'lanes give the MD5 of parts of any size, whose bytes come in any mix and wait in %s',
  async (place, t) => {
    const all = noise(32 * MIB);
    const edges = [0, 1, 55, 56, 63, 64, 32 * 1024 + 1, MIB / 2 - 9, MIB / 2, MIB + 1];
    const fd = scratchFile(t);
    for (let seed = 0; seed < 38; seed++) {
      const { below, pick } = seeded(seed);
      const sizes = Array.from({ length: 1 + (seed % 19) }, () =>
        pick([pick(edges), below(1.5 * MIB)]),
      );
      let size = 0;
      let parts = sizes.map((each) => ({ at: size, end: (size += each) }));
      const checksum = checksumOf('md5', all.subarray(0, size), seed % 19 ? sizes : undefined);
      ftruncateSync(fd);
      using lanes = new Md5Lanes(codecs, BACKLOGS[place](fd), checksum, size);
      while ((parts = parts.filter(({ at, end }) => at < end)).length > 0) {
        const part = pick(parts);
        const { at } = part;
        part.at = Math.min(at + 1 + below(pick([100, MIB / 2])), part.end);
        using held = hold(all.subarray(at, part.at));
        writeSync(fd, held.bytes, 0, held.bytes.length, at);
        await lanes.add(pick([held.bytes, all.subarray(at, part.at)]), at);
      }
      expect(await lanes.digest(), `seed ${seed}`).toEqual(checksum.value);
    }
  },
);

test('parts that come one after another fill all lanes, if they can wait in the file', async (t) => {
  const [part, count] = [noise(2 * MIB), 32];
  const fd = scratchFile(t);
  const md5OfFile = vi.fn(codecs.md5OfFile);
  const watched = Object.create(codecs, { md5OfFile: { value: md5OfFile } });
  const checksum = { partCount: count, partSizes: Array(count).fill(part.length) };
  using lanes = new Md5Lanes(
    watched,
    backlogInFile(watched, fd, MIB),
    checksum,
    count * part.length,
  );
  for (let index = 0; index < count; index++) {
    writeSync(fd, part);
    await lanes.add(part, index * part.length);
    await turn();
  }
  await lanes.digest();
  expect(md5OfFile.mock.calls.map(([lists]) => lists.length)).toEqual([16, 16]);
});

test('a file that is cut short before it is read back gives an error, and no sum', async (t) => {
  const fd = scratchFile(t);
  const bytes = noise(MIB);
  using lanes = new Md5Lanes(codecs, backlogInFile(codecs, fd, MIB), checksumOf('md5', bytes), MIB);
  writeSync(fd, bytes.subarray(1));
  await lanes.add(bytes, 0);
  await expect(lanes.digest()).rejects.toThrow('failed to read back');
});

test.for(['/dev/null', '/proc/self/status'])('%s is not read back', (path, t) => {
  const fd = openSync(path, 'r');
  t.onTestFinished(() => closeSync(fd));
  expect(backlogInFile(codecs, fd, MIB)).toBeUndefined();
});

test('files are read back only while they fit the memory limit together', (t) => {
  const limit = vi.spyOn(process, 'constrainedMemory').mockReturnValue(512 * MIB);
  t.onTestFinished(() => limit.mockRestore());
  const fd = scratchFile(t);
  for (const _ of ['once', 'again']) {
    using first = backlogInFile(codecs, fd, 150 * MIB);
    expect(first).toBeDefined();
    expect(backlogInFile(codecs, fd, 150 * MIB)).toBeUndefined();
  }
});

test('the addon refuses lists that it would read beyond', async (t) => {
  const [state, piece] = [Buffer.alloc(codecs.md5StateBytes), Buffer.alloc(64)];
  const inflating = Buffer.alloc(codecs.stateBytes);
  const calls = [
    () => codecs.md5([[]]),
    () => codecs.md5([[state.subarray(1), piece]]),
    () => codecs.md5([[state, 'text']]),
    () => codecs.md5(Array(codecs.md5Lanes + 1).fill([state, piece])),
    () => codecs.gunzip([]),
    () => codecs.gunzip([[state], [piece], [piece]]),
    () => codecs.gunzip([[inflating], [piece]]),
  ];
  for (const call of calls) expect(call, String(call)).toThrow('not as the codec needs');
  expect((await codecs.md5OfFile([[state]], scratchFile(t))).outcome).toBe(FAILED);
});
