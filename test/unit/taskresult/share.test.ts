import { expect, test } from 'vitest';
import { createLog } from '../../../src/base/log.ts';
import { ApiError } from '../../../src/kube/api.ts';
import { withAnnotationFallback } from '../../../src/taskresult/annotations.ts';
import { BESIDE_MAIN, shareOfMain } from '../../../src/taskresult/share.ts';
import { TaskResult } from '../../../src/taskresult/task-result.ts';
import { apiWriter } from '../../../src/taskresult/writer.ts';
import { merge } from '../../support/fake-api.ts';
import { COMPLETED, isComplete } from '../../support/task-result.ts';

const IDENTITY = { nodeId: 'node', podName: 'pod', workflowName: 'flow' };
const LOG = createLog('error', 'text');
const parameters = [{ name: 'p', value: '1' }];
const artifacts = [{ name: 'main-logs' }];

/** One object, which is all that a writer sees of the API. */
function objectApi(stored, check = () => {}) {
  const api = {
    stored,
    argoPath: () => '',
    corePath: () => '',
    async request(method, _path, body) {
      check(body);
      if (method === 'POST' && api.stored) throw new ApiError(409, 'already exists');
      api.stored = merge(api.stored, JSON.parse(JSON.stringify(body)));
      return { value: api.stored, at: '' };
    },
  };
  return api;
}

const STALE = {
  metadata: { labels: { [COMPLETED]: 'true' } },
  outputs: { result: 'of an earlier pod' },
};

// o: opens, c: completes; lower case is main, and upper case is wait.
test.for(['OocC', 'oOcC', 'ocOC', 'OCoc', 'OoCc'].flatMap((order) => [[order], [order, STALE]]))(
  'main and wait keep both parts in the order %s, over %j',
  async ([order, stale]) => {
    const api = objectApi(stale);
    let hasWait = false;
    let waitIsDone = false;
    const main = apiWriter(
      api,
      IDENTITY,
      shareOfMain(() => hasWait),
    );
    const wait = apiWriter(api, IDENTITY, BESIDE_MAIN);
    for (const event of order) {
      hasWait ||= event === 'O';
      waitIsDone ||= event === 'C';
      if (event === 'o' || event === 'O')
        await (event === 'o' ? main : wait)({ outputs: {}, isComplete: false });
      if (event === 'c') await main({ outputs: { parameters }, isComplete: true });
      if (event === 'C')
        await wait({ outputs: { artifacts, parameters: [{ name: 'p' }] }, isComplete: true });
      expect(isComplete(api.stored), event).toBe(hasWait ? waitIsDone : event === 'c');
    }
    expect(api.stored.outputs).toEqual({ parameters, artifacts });
  },
);

test('an annotation made during a spell of 403 is completed too', async () => {
  const pod = objectApi({});
  let refusals = 1;
  const write = withAnnotationFallback(
    async () => {
      if (refusals-- > 0) throw new ApiError(403, 'forbidden');
    },
    pod,
    IDENTITY,
    LOG,
  );
  await write({ outputs: {}, isComplete: false });
  expect(pod.stored.metadata.annotations).toEqual({ [COMPLETED]: 'false' });
  await write({ outputs: {}, progress: '1/2', isComplete: true });
  expect(pod.stored.metadata.annotations).toEqual({
    [COMPLETED]: 'true',
    'workflows.argoproj.io/progress': '1/2',
  });
});

test('a value too long for an annotation is left out, and named', async () => {
  const pod = objectApi({}, (body) => {
    if (JSON.stringify(body).length > 1000)
      throw new ApiError(422, 'metadata.annotations: Too long');
  });
  const forbidden = () => Promise.reject(new ApiError(403, 'forbidden'));
  const result = new TaskResult(withAnnotationFallback(forbidden, pod, IDENTITY, LOG), 0, LOG);
  result.report({ outputs: { parameters, result: 'x'.repeat(2000) } });
  expect(await result.complete()).toEqual([
    expect.stringContaining('the result (2000 bytes) is too large'),
  ]);
  expect(pod.stored.metadata.annotations).toEqual({
    [COMPLETED]: 'true',
    'workflows.argoproj.io/outputs': JSON.stringify({ parameters }),
  });
});
