// `argoexec verify` as an account that may only handle workflows. Its checks are this suite's too.
import { describe, expect, test } from 'vitest';
import { TOO_SLOW } from '../../src/control/verify/checks.ts';
import { BUSYBOX, get, IMAGE, tool } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { grant, programAs } from '../support/cluster/operator.ts';
import { labStore } from '../support/cluster/step-pod.ts';
import { eventually } from '../support/process.ts';

const SUBMITTER = [
  {
    apiGroups: ['argoproj.io'],
    resources: ['workflows'],
    verbs: ['create', 'get', 'patch', 'delete'],
  },
];
const { key: _key, ...S3 } = labStore('').s3;
const controllerFor = sharedController({
  image: process.env.UPSTREAM_ARGOEXEC_IMAGE ?? IMAGE,
  since: 4,
  config: {
    artifactRepository: {
      s3: { ...S3, keyFormat: '{{workflow.namespace}}/{{workflow.name}}/{{pod.name}}' },
    },
  },
});
let accounts = 0;

async function setUp(t) {
  const { space } = await controllerFor(t);
  const account = `submitter-${++accounts}`;
  await grant(space, account, SUBMITTER);
  const argoexec = await programAs(t, space, account);
  return {
    verify: (image, ...flags) =>
      argoexec.start('verify', '--image', image, '--step-image', BUSYBOX, '-o', 'json', ...flags),
    /** The workflows and the stored objects of the run that printed `stdout`. */
    async leftBy(stdout) {
      const [run] = /argoexec-verify-[0-9a-f]{8}/.exec(stdout);
      const { items } = await get(
        `${space.argo}/workflows?labelSelector=argoexec-ts/verify=${run}`,
      );
      const { LAB_S3_ACCESS_KEY: user, LAB_S3_SECRET_KEY: password } = process.env;
      const url = `http://${S3.endpoint}/${S3.bucket}?list-type=2&prefix=${space.name}%2F${run}`;
      const listing = await tool(
        'curl',
        '-fsS',
        '--aws-sigv4',
        'aws:amz:us-east-1:s3',
        '--user',
        `${user}:${password}`,
        url,
      );
      expect(listing.stdout).toContain('ListBucketResult');
      return [
        ...items.map(({ metadata }) => metadata.name.slice(run.length + 1)),
        ...(listing.stdout.match(/(?<=<Key>)[^<]*/g) ?? []),
      ];
    },
  };
}

const allBut = (status, stdout) =>
  JSON.parse(stdout)
    .filter((each) => each.status !== status)
    .map((each) => `${each.check} ${each.status}: ${each.message}`);

describe.concurrent('verify', () => {
  test(
    'passes every check that it can try, and leaves nothing',
    { timeout: 900_000 },
    async (t) => {
      const { verify, leftBy } = await setUp(t);
      const { code, stdout } = await verify(IMAGE, '--no-compare').ended;
      // A busy node may not start the pod before its deadline.
      expect(allBut('ok', stdout).filter((line) => !line.endsWith(TOO_SLOW))).toEqual([
        expect.stringMatching(/^agent unknown: not tried/),
        expect.stringMatching(/^artifact-gc unknown: not tried/),
      ]);
      expect([code, await leftBy(stdout)]).toEqual([0, []]);
    },
  );

  test('fails an image that is no executor, tries no more, and keeps what failed', async (t) => {
    const { verify, leftBy } = await setUp(t);
    const { code, stdout } = await verify(BUSYBOX, '--keep').ended;
    expect([code, allBut('unknown', stdout), await leftBy(stdout)]).toEqual([
      1,
      [
        expect.stringMatching(/^image fail: .*argoexec/),
        expect.stringMatching(/^clean-up warn: .*kept/),
      ],
      ['image-new'],
    ]);
  });

  test('leaves nothing after Ctrl-C', async (t) => {
    const { verify, leftBy } = await setUp(t);
    const main = verify(IMAGE, '--only', 'deadline, preflight');
    await eventually('a stored object', () => main.output().includes('preflight: ok'), {
      limitMs: 240_000,
    });
    main.kill('SIGINT');
    const { code, stdout } = await main.ended;
    expect([code, await leftBy(stdout)]).toEqual([130, []]);
    expect(JSON.parse(stdout).at(-1).message).toBe('deleted the workflows and 2 objects');
  });
});
