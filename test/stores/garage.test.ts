import { expect, test } from 'vitest';
import { MIB, noise, put, shared, storePod } from '../support/stores/context.ts';
import { garageArtifact, startGarage } from '../support/stores/other-s3.ts';
import { faultProxy } from '../support/stores/proxy.ts';
import { carriesBytes, storeSuite } from '../support/stores/suite.ts';
import { garageProgram, obstacleToConda as obstacle } from '../support/stores/tools.ts';

// The first installation may take longer than a test is allowed.
if (!obstacle) await garageProgram();
const garage = shared(startGarage);

storeSuite({
  server: garage,
  artifactFor: garageArtifact,
  partSize: 5 * MIB,
  obstacle,
});

test('learns the region before it sends a body', async (t) => {
  t.skip(obstacle !== undefined, obstacle);
  const proxy = await faultProxy(t, await garage());
  const pod = storePod(t);
  const store = await pod.open(
    garageArtifact(pod, proxy.port, { createBucketIfNotPresent: undefined }),
  );
  await put(store, 'regional', noise(4 * MIB));
  expect(proxy.seen.filter(carriesBytes)).toMatchObject([
    { headers: { authorization: expect.stringContaining('/garage/s3/') } },
  ]);
  expect(pod.warnings).toEqual([]);
});
