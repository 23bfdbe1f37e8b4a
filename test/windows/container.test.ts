// One step with all that a real container can break: volumes, another user, and each way to stop.
// It runs as plain processes too, so that a failure in containers alone points at the containers.
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { serve } from '../support/stores/proxy.ts';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';
import { dockerPod } from './support/docker-pod.ts';
import { windowsPod } from './support/pod.ts';

const ENDINGS = {
  async kill(pod) {
    const wait = await pod.wait();
    await pod.kill('main', 15);
    return wait;
  },
  async "the runtime's stop"(pod, main) {
    const wait = await pod.wait();
    await pod.shutDown(main);
    return wait;
  },
  'its deadline': (pod) => pod.wait({ ARGO_DEADLINE: new Date().toISOString() }),
};

describe.for([
  ['processes', (t, template) => windowsPod(t, template, { init: false })],
  ['containers', dockerPod],
])('a step made of %s', ([, makePod]) => {
  test.for(Object.keys(ENDINGS))('saves its artifacts and its log after %s', async (ending, t) => {
    const archive = { none: {} };
    const template = {
      container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
      outputs: {
        ...parameterOutputs({ saved: 'saved.txt' }),
        artifacts: [
          { name: 'mounted', path: 'C:\\data\\mounted.txt', archive },
          { name: 'saved', path: 'saved.txt', archive },
        ],
      },
    };
    const pod = await makePod(t, template);
    const stored = {};
    const { port } = await serve(t, async (request, response) => {
      stored[request.url] = (await text(request)).trim();
      response.end();
    });
    template.archiveLocation = {
      archiveLogs: true,
      http: { url: `http://${await pod.reach(port)}/step` },
    };
    pod.write('mainctrfs/data/mounted.txt', 'content');
    expect(await pod.init().ended()).toMatchObject({ code: 0 });

    const main = pod.emissary(['probe', 'trap', 'saved.txt', '7']);
    await main.ready();
    const wait = await ENDINGS[ending](pod, main);
    expect(await main.ended()).toMatchObject({ code: 7, stderr: '' });
    expect(await wait.ended()).toMatchObject({ code: 0 });
    expect(stored).toEqual({
      '/step/mounted.txt': 'content',
      '/step/saved.txt': 'event 6',
      '/step/main.log': expect.stringMatching(/^ready \d+$/),
    });
    const result = await pod.result();
    expect([isComplete(result), valuesOf(result)]).toEqual([true, { saved: 'event 6' }]);
  });
});
