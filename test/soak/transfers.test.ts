// Moves objects through a proxy that spoils requests and answers at random. A transfer may fail,
// but never reports success for wrong bytes. The faults follow from the seed.
import { describe, expect, test } from 'vitest';
import { seeded } from '../support/process.ts';
import {
  chunksOf,
  downloadBytes,
  EARLY_PARTS,
  fetchBytes,
  loadBytes,
  MIB,
  noise,
  put,
  shared,
  storePod,
  sumOf,
} from '../support/stores/context.ts';
import { garageArtifact, startGarage, startSeaweed } from '../support/stores/other-s3.ts';
import { faultProxy, PAGE } from '../support/stores/proxy.ts';
import {
  artifactoryArtifact,
  azureArtifact,
  gcsArtifact,
  ossArtifact,
  s3Artifact,
  startAzurite,
  startFileServer,
  startGcs,
  startMinio,
  startOss,
} from '../support/stores/servers.ts';
import { isData } from '../support/stores/suite.ts';
import { obstacleToConda, obstacleToGcs, obstacleToMinio } from '../support/stores/tools.ts';

const TRANSFERS = Number(process.env.SOAK_TRANSFERS ?? 800);
const FIRST_SEED = Number(process.env.SOAK_SEED ?? 1);
/** For each store. They mostly wait to retry. */
const LANES = 5;
const SETTINGS = {
  ...EARLY_PARTS,
  ARGOEXEC_STORE_STALL_TIMEOUT: '2s',
  ARGOEXEC_STORE_RETRY_TIMEOUT: '20s',
};
const CUTS = ['cut', 'stall', 'lose', 'refuse', 'replace'];
const ALL = [...CUTS, 'flip', 'repeat', 'page'];

const minio = shared(startMinio);
const STORES = [
  { name: 'MinIO', server: minio, artifactFor: s3Artifact, obstacle: obstacleToMinio },
  {
    name: 'Garage',
    server: shared(startGarage),
    artifactFor: garageArtifact,
    obstacle: obstacleToConda,
  },
  {
    name: 'SeaweedFS',
    server: shared(startSeaweed),
    artifactFor: s3Artifact,
    obstacle: obstacleToConda,
  },
  {
    name: 'OSS',
    server: shared(async (t) => (await startOss(t, await minio())).port),
    artifactFor: ossArtifact,
    obstacle: obstacleToMinio,
  },
  { name: 'Azure', server: shared(startAzurite), artifactFor: azureArtifact },
  { name: 'GCS', server: shared(startGcs), artifactFor: gcsArtifact, obstacle: obstacleToGcs },
  // Any answer of a web server may be the file, so a page can't be told from it.
  {
    name: 'Artifactory',
    server: shared(startFileServer),
    artifactFor: artifactoryArtifact,
    root: '/artifactory/',
    kinds: [...CUTS, 'flip', 'repeat'],
    hasOnlyHints: true,
  },
  {
    name: 'HTTP',
    server: shared(startFileServer),
    artifactFor: (_pod, port) => ({ http: { url: `http://127.0.0.1:${port}/key` } }),
    kinds: CUTS,
  },
];

/** `state` has the object's size, and the function that replaces it during a download. */
function randomFaults(random, kinds, state) {
  return async (request) => {
    const kind = random.next() < 0.25 ? random.pick(kinds) : undefined;
    const at = random.below(Math.min(state.size, 4 * MIB) + 1);
    const sent = Number(request.headers['content-length'] ?? 0);
    const isDownload =
      isData(request) && !request.url.includes('list-type') && !request.url.includes('?location');
    // Where the checksum is only a hint, two readings with the very same damage count as right.
    if (state.spoilt && isDownload && kind === 'flip') {
      if (state.spoilt.has(at)) return undefined;
      state.spoilt.add(at);
    }
    if (kind === 'replace' && isDownload) await state.replace();
    const fault = {
      cut: { cutAfter: at + 1 },
      stall: isDownload && { stallAfter: at + 1 },
      lose: { losesAnswer: true },
      refuse: { status: 503 },
      replace: { cutAfter: at + 1 },
      // Only an object's bytes have a checksum. All else relies on TLS.
      flip: isDownload
        ? { flipsAnswerAt: at }
        : sent > 2000 && { flipsRequestAt: 1000 + (at % (sent - 1500)) },
      repeat: isDownload && { repeatsAnswerAt: at },
      page: PAGE,
    }[kind];
    if (fault) state.faults++;
    return fault || undefined;
  };
}

async function runLane(
  t,
  { server, artifactFor, kinds = ALL, root = '', hasOnlyHints },
  seed,
  rounds,
) {
  const random = seeded(seed);
  const proxy = await faultProxy(t, await server());
  const open = (port, env) => ((pod) => pod.open(artifactFor(pod, port)))(storePod(t, env));
  const [direct, store] = [
    await open(await server(), EARLY_PARTS),
    await open(proxy.port, SETTINGS),
  ];
  const state = { faults: 0, failures: [], replace: () => {} };
  const failed = (error) => void state.failures.push(error.message);
  proxy.fault = randomFaults(seeded(seed + 1e6), kinds, state);
  for (let round = 0; round < rounds; round++) {
    const [key, story] = [`${root}${seed}-${round % 3}`, `seed ${seed}, round ${round}`];
    state.size =
      random.next() < 0.02
        ? 4 * MIB + random.below(8 * MIB)
        : random.below(random.pick([3, 5000, 300_000]));
    const [bytes, other] = [
      noise(state.size, round),
      noise(random.pick([state.size, 777]), round + 1),
    ];
    const size = { size: state.size, isExact: random.next() < 0.5 };
    const written = store.write(key, chunksOf(bytes), size, { willGrow: random.next() < 0.8 });
    if (!(await written.then(() => true, failed))) await put(direct, key, bytes);
    expect(sumOf(await fetchBytes(direct, key)), story).toBe(sumOf(bytes));

    let replaced;
    state.spoilt = hasOnlyHints && new Set();
    state.replace = () => (replaced ??= put(direct, key, other, { willGrow: true }));
    const loaded = await (
      random.next() < 0.5 ? loadBytes(store, key) : downloadBytes(t, store, key)
    ).catch(failed);
    if (loaded)
      expect([bytes, ...(replaced ? [other] : [])].map(sumOf), story).toContain(sumOf(loaded));
    state.replace = () => {};
    await replaced;
    proxy.seen.length = 0;
  }
  return state;
}

describe.concurrent('no fault passes in silence', () => {
  const rounds = Math.ceil(TRANSFERS / STORES.length / LANES / 2);
  test.for(STORES)('on $name', { timeout: 3600_000 }, async (kind, t) => {
    t.skip(TRANSFERS === 0, 'no transfers were asked for');
    t.skip(kind.obstacle !== undefined, kind.obstacle);
    const first = (FIRST_SEED * STORES.length + STORES.indexOf(kind)) * LANES;
    const lanes = await Promise.all(
      Array.from({ length: LANES }, (_, lane) => runLane(t, kind, first + lane, rounds)),
    );
    const [transfers, failures] = [2 * LANES * rounds, lanes.flatMap((lane) => lane.failures)];
    const faults = lanes.reduce((sum, lane) => sum + lane.faults, 0);
    console.log(
      `${kind.name}: ${transfers} transfers, ${faults} faults, ${failures.length} errors`,
      failures.slice(0, 3),
    );
    expect(faults).toBeGreaterThan(0);
    expect(failures.length, failures.join('\n')).toBeLessThan(transfers / 10);
  });
});
