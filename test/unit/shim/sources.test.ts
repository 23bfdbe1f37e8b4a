import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { sourcesOf } from '../../../scripts/build/shim.ts';
import { PROJECT } from '../../../scripts/build/tools.ts';

// After a change that is meant: npx vitest run test/unit/shim --update
test('only the listed files must also compile under scriptc', async () => {
  const entries = ['main.ts', 'windows.ts'].map((name) => join(PROJECT, 'src/shim', name));
  const files = new Set(entries.flatMap((entry) => [...sourcesOf(entry)]));
  const lines = [...files].map((file) => `${relative(PROJECT, file)}\n`).sort();
  await expect(lines.join('')).toMatchFileSnapshot('sources.list');
});
