// The step can change any shared path at any moment, and must get nothing of the executor's by that.
import { chmodSync, copyFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { PROJECT } from '../../scripts/build/tools.ts';
import { WINDOWS_ADDON } from '../../scripts/build/windows.ts';
import { windowsPod } from './support/pod.ts';
import { onWindows, windows } from './support/processes.ts';

/** `swap` runs just before a file is opened, when the door has been through its folder already. */
const SWAPPING = (swap) => `
  import * as fs from 'node:fs';
  import { Beneath, useHeldFolders } from './src/osspecific/beneath.ts';
  import { heldFolders } from './src/osspecific/windows/held-folders.ts';
  const addon = { exports: {} };
  process.dlopen(addon, process.cwd() + '/syscalls.node');
  const held = heldFolders(addon.exports);
  const open = (folder, name, purpose) => {
    if (purpose === 'reading') { ${swap} }
    return held.open(folder, name, purpose);
  };
  useHeldFolders({ ...held, open });
  const door = new Beneath('volume', undefined, true);
  const names = door.list('volume/out');
  const content = door.read('volume/out/key', 100);
  fs.writeFileSync('saw', JSON.stringify([names.length, content.cause ?? String(content.bytes)]));`;

async function readWhile(t, swap) {
  const pod = await windowsPod(t, {}, { init: false });
  const stdin = { contents: SWAPPING(swap), resolveDir: PROJECT };
  buildSync({ stdin, bundle: true, platform: 'node', outfile: pod.path('door.cjs') });
  copyFileSync(WINDOWS_ADDON, pod.path('syscalls.node'));
  pod.write('secret/key', 'the password');
  pod.write('volume/out/key', 'its own');
  // More than one reading of the folder gives.
  for (let at = 0; at < 300; at++) pod.write(`volume/out/${'é'.repeat(100)}${at}`, '');
  const { code, stderr } = await pod.start([onWindows('tools/node.exe'), 'door.cjs']).ended();
  expect(code, stderr).toBe(0);
  return JSON.parse(pod.read('saw'));
}

describe.concurrent('wait', () => {
  test('reads from the folder that it has looked at, whatever takes its name', async (t) => {
    const swap = "fs.renameSync('volume/out', 'volume/old'); fs.renameSync('secret', 'volume/out')";
    expect(await readWhile(t, swap)).toEqual([301, 'its own']);
  });

  test('follows no link that is put there at the last moment', async (t) => {
    t.skip(!windows?.isNative, 'Wine has no reparse points');
    const swap =
      "fs.rmSync('volume/out/key'); fs.symlinkSync('../../secret/key', 'volume/out/key')";
    expect(await readWhile(t, swap)).toEqual([301, expect.stringContaining('through a link')]);
  });

  test('fails if the template was rewritten', async (t) => {
    const pod = await windowsPod(t, { name: 'seen' });
    chmodSync(pod.path('var/run/argo/template'), 0o666);
    pod.write('var/run/argo/template', pod.read('var/run/argo/template').replace('seen', 'forged'));
    expect(await (await pod.wait()).ended()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is not the template that init saw'),
    });
  });
});
