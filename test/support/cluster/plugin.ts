import { copyFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { buildSync } from 'esbuild';
import { scratchFolder } from '../process.ts';
import { BUSYBOX } from './api.ts';
import { skipUnder } from './variants.ts';

/** The controller's settings for the artifact plugin `files`, which needs `pluginFolder` at /plugin. */
export const PLUGIN_CONFIG = {
  artifactDrivers: [{ name: 'files', image: BUSYBOX }],
  images: {
    [BUSYBOX]: {
      entrypoint: [
        '/plugin/loader',
        '--library-path',
        '/plugin',
        '/plugin/node',
        '/plugin/server.cjs',
      ],
    },
  },
};

/** The tests' plugin server, with a Node that runs in busybox. */
export function pluginFolder(t) {
  skipUnder(t, ['restricted', 'arbitrary-uid'], "Pod Security forbids this test's hostPath");
  const folder = scratchFolder(t);
  buildSync({
    entryPoints: ['test/support/plugin-server.cjs'],
    bundle: true,
    platform: 'node',
    outfile: join(folder, 'server.cjs'),
  });
  copyFileSync(process.execPath, join(folder, 'node'));
  const { sharedObjects } = process.report.getReport();
  for (const library of sharedObjects.filter((path) => /^\/.*\.so/.test(path))) {
    const name = library.includes('/ld-linux') ? 'loader' : basename(library);
    copyFileSync(library, join(folder, name));
  }
  return folder;
}
