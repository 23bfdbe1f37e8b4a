// Usage: npm run build:windows [-- --tools --tests]. The first flag adds the image's kubectl, gojq and
// git, and the second builds the programs that test/windows uses.
import { relative } from 'node:path';
import { parseArgs } from 'node:util';
import { runScript } from './build/tools.ts';
import { buildWindowsTests } from './build/windows-tests.ts';
import { addWindowsTools } from './build/windows-tools.ts';
import { buildWindows, WINDOWS_PROGRAM } from './build/windows.ts';

await runScript(async () => {
  const { values } = parseArgs({
    options: { tests: { type: 'boolean' }, tools: { type: 'boolean' } },
  });
  await (values.tests ? buildWindowsTests() : buildWindows());
  if (values.tools) addWindowsTools();
  console.error(`Built ${relative(process.cwd(), WINDOWS_PROGRAM)}`);
});
