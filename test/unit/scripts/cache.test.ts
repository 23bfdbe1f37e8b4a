import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { expect, test, vi } from 'vitest';
import { sourcesOf } from '../../../scripts/build/shim.ts';
import { scratchFolder } from '../../support/process.ts';

async function emptyCache(t) {
  const home = scratchFolder(t);
  vi.stubEnv('XDG_CACHE_HOME', home);
  t.onTestFinished(() => vi.unstubAllEnvs());
  vi.resetModules();
  return { home, ...(await import('../../../scripts/build/cache.ts')) };
}

const writing = (text) => (folder) => writeFileSync(join(folder, 'made'), text);
const made = (folder) => readFileSync(join(folder, 'made'), 'utf8');

test('a cached folder is filled again only when its recipe changes', async (t) => {
  const { home, cached } = await emptyCache(t);
  const recipe = join(home, 'recipe');
  writeFileSync(recipe, 'old');
  cached('thing', [recipe], writing('first'));
  expect(made(cached('thing', [recipe], writing('second')))).toBe('first');
  writeFileSync(recipe, 'new');
  expect(made(cached('thing', [recipe], writing('third')))).toBe('third');
});

test('a failed build leaves nothing in the cache', async (t) => {
  const { home, cached } = await emptyCache(t);
  const fail = (folder) => {
    writing('half')(folder);
    throw new Error('the compiler failed');
  };
  expect(() => cached('thing', [], fail)).toThrow('the compiler failed');
  expect(readdirSync(join(home, 'argoexec-ts'))).toEqual([]);
});

test('of two builds at once, both get the result of the first to end', async (t) => {
  const { cached } = await emptyCache(t);
  const slow = (folder) => {
    writing('slow')(folder);
    cached('thing', [], writing('quick'));
  };
  expect(made(cached('thing', [], slow))).toBe('quick');
});

test("the shim's recipe has every file that a bundler finds", async () => {
  const entry = resolve('src/shim/main.ts');
  // The system calls are only declared, so there is nothing of them to bundle.
  const external = ['*/syscalls.ts'];
  const options = { bundle: true, platform: 'node', write: false, metafile: true, external };
  const { metafile } = await build({ entryPoints: [entry], ...options });
  const bundled = Object.keys(metafile.inputs).map((file) => resolve(file));
  expect([...sourcesOf(entry)]).toEqual(expect.arrayContaining(bundled));
});
