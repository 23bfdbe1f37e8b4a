import { expect, test } from 'vitest';
import { MIB, put, shared, storePod } from '../support/stores/context.ts';
import { startSeaweed } from '../support/stores/other-s3.ts';
import { s3Artifact } from '../support/stores/servers.ts';
import { storeSuite } from '../support/stores/suite.ts';
import { obstacleToConda as obstacle, seaweedProgram } from '../support/stores/tools.ts';

// The first installation may take longer than a test is allowed.
if (!obstacle) await seaweedProgram();
const seaweed = shared(startSeaweed);

storeSuite({
  server: seaweed,
  artifactFor: s3Artifact,
  partSize: 5 * MIB,
  canAppend: false,
  hasRealFolders: true,
  obstacle,
});

test('names the members of a folder whose first slash the store drops', async (t) => {
  t.skip(obstacle !== undefined, obstacle);
  const pod = storePod(t);
  const store = await pod.open(s3Artifact(pod, await seaweed()));
  await put(store, '/lead/dir/alpha', 'x');
  expect(await Array.fromAsync(store.members('/lead/dir'))).toMatchObject([{ name: 'alpha' }]);
});
