// One step that does all that the executor does on a user's volume, to try on each kind of volume.
import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { scratchFolder } from './process.ts';
import { NONE } from './store-step.ts';
import { parameterOutputs, valuesOf } from './task-result.ts';
import { webStore } from './web-store.ts';

const MAKE_ARCHIVE = `mkdir -p top/sub top/empty; echo one >top/sub/a; echo two >top/b; ln -s sub/a top/link
  chmod 755 top/b; tar -cz --owner=4321 --group=4321 top`;

/** `volume` is where the step has it mounted. `check` takes the task result. */
export async function volumeStep(t, volume, { host, hasInputs = true } = {}) {
  const archive = execFileSync('sh', ['-c', MAKE_ARCHIVE], { cwd: scratchFolder(t) });
  const objects = { 'folder.tgz': archive, file: Buffer.from('three\n') };
  const store = await webStore(t, { host, objects });
  const inputs = [
    { name: 'folder', path: `${volume}/in/folder`, ...store.at('folder.tgz') },
    { name: 'file', path: `${volume}/in/file`, ...store.at('file') },
    { name: 'raw', path: `${volume}/raw`, raw: { data: 'four\n' } },
  ];
  const read = hasInputs
    ? 'test -d in/folder/empty; cat in/folder/link in/folder/b in/file raw'
    : "printf 'one\\ntwo\\nthree\\nfour\\n'";
  const text = 'one\ntwo\nthree\nfour';
  return {
    script: `set -e; cd ${volume}; mkdir out; { ${read}; } >out/all`,
    template: {
      inputs: { artifacts: hasInputs ? inputs : [] },
      outputs: {
        ...parameterOutputs({ all: `${volume}/out/all` }),
        artifacts: [
          { name: 'folder', path: `${volume}/out`, ...store.at('out.tgz') },
          { name: 'file', path: `${volume}/out/all`, ...store.at('all'), ...NONE },
        ],
      },
    },
    check(result) {
      const packed = execFileSync('tar', ['-xzO', 'out/all'], { input: objects['out.tgz'] });
      expect([valuesOf(result).all, String(packed), String(objects.all)]).toEqual([
        text,
        `${text}\n`,
        `${text}\n`,
      ]);
    },
  };
}
