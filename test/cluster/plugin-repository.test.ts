import { expect, test } from 'vitest';
import { sharedController } from '../support/cluster/controller.ts';
import { PLUGIN_CONFIG, pluginFolder } from '../support/cluster/plugin.ts';
import { shell } from '../support/cluster/step-pod.ts';
import { inputs } from '../support/store-step.ts';

const plugin = { name: 'files', configuration: '/plugin/kept' };
const controller = sharedController({
  since: 4,
  config: { ...PLUGIN_CONFIG, artifactRepository: { plugin } },
});

test('a step with a raw or an absent input runs when the default repository is a plugin', async (t) => {
  const { submit } = await controller(t);
  const volumeMounts = [{ name: 'plugin', mountPath: '/plugin' }];
  const podSpecPatch = JSON.stringify({
    volumes: [{ name: 'plugin', hostPath: { path: pluginFolder(t) } }],
    initContainers: [{ name: 'init-artifact-files', volumeMounts }],
  });
  const cases = [
    ['grep given /tmp/in', { raw: { data: 'given' } }],
    ['test ! -e /tmp/in', { optional: true }],
  ];
  const ends = cases.map(async ([script, source]) => {
    const template = {
      name: 'work',
      container: shell(script),
      ...inputs({ name: 'a', path: '/tmp/in', ...source }),
    };
    const { phase, message } = await (
      await submit({ podSpecPatch, templates: [template] })
    ).ended();
    return message ?? phase;
  });
  expect(await Promise.all(ends)).toEqual(['Succeeded', 'Succeeded']);
});
