import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { IMAGE } from '../support/cluster/api.ts';
import { sharedController, UPSTREAM_NEEDS } from '../support/cluster/controller.ts';
import { PLUGIN_CONFIG, pluginFolder } from '../support/cluster/plugin.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { skipUnder } from '../support/cluster/variants.ts';
import { inputs, NONE, outputs } from '../support/store-step.ts';

const controller = sharedController({
  config: { artifactRepository: { archiveLogs: true, s3: { ...labStore().s3 } } },
});
const FORMATS = { tgz: {}, zip: { archive: { zip: {} } }, none: NONE };
const LONG = 'n'.repeat(150);
const MAKE = `mkdir -p /tmp/t/sub /tmp/t/empty; cd /tmp/t; seq 200000 >text; head -c 2m /dev/urandom >sub/noise
  echo long >${LONG}; echo é >'é +&'; ln text hard; chmod 750 text; find . -type f | xargs -I{} md5sum {} >../sums; mv ../sums .
  ln -s text link; touch -d '2001-02-03 04:05:06' text`;
const CHECK = `set -ex; for format in tgz zip none; do cd /in/$format; md5sum -c sums; done; cd /in/tgz; cmp sums ../file
  test -d empty -a "$(readlink link)" = text -a "$(stat -c '%a %Y' text)" = '750 981173106'`;

const usingImage = (image) =>
  JSON.stringify({
    initContainers: [{ name: 'init', image }],
    containers: [{ name: 'wait', image }],
  });

describe.concurrent('under the controller', () => {
  test("artifacts pass both ways between upstream's executor and ours, reported alike", async (t) => {
    const upstream = process.env.UPSTREAM_ARGOEXEC_IMAGE;
    t.skip(!upstream, "needs Argo's executor: set UPSTREAM_ARGOEXEC_IMAGE");
    t.skip(
      (await controller(t)).version < UPSTREAM_NEEDS,
      "Argo's executor needs a later controller",
    );
    const images = { ours: IMAGE, theirs: upstream };
    const artifacts = (pathOf) => [
      ...Object.entries(FORMATS).map(([name, more]) => ({ name, path: pathOf(name), ...more })),
      { name: 'file', path: pathOf('file') },
    ];
    const made = artifacts((name) => (name === 'file' ? '/tmp/t/sums' : '/tmp/t'));
    const templates = Object.entries(images).flatMap(([side, image]) => [
      {
        name: `make-${side}`,
        podSpecPatch: usingImage(image),
        container: shell(MAKE),
        ...outputs(...made),
      },
      {
        name: `check-${side}`,
        podSpecPatch: usingImage(image),
        container: shell(CHECK),
        ...inputs(...artifacts((name) => `/in/${name}`)),
      },
    ]);
    const task = (name, from) => ({
      name,
      template: name,
      ...(from && {
        depends: from,
        arguments: {
          artifacts: made.map((each) => ({
            name: each.name,
            from: `{{tasks.${from}.outputs.artifacts.${each.name}}}`,
          })),
        },
      }),
    });
    const tasks = [
      task('make-ours'),
      task('make-theirs'),
      task('check-ours', 'make-theirs'),
      task('check-theirs', 'make-ours'),
    ];
    const flow = await (
      await controller(t)
    ).submit({ templates: [{ name: 'all', dag: { tasks } }, ...templates] });
    const { nodes, node } = await flow.ended();
    expect(
      nodes
        .filter(({ phase }) => phase !== 'Succeeded')
        .map(({ name, message }) => `${name}: ${message}`),
    ).toEqual([]);
    const reported = (side) =>
      JSON.parse(JSON.stringify(node(`make-${side}`).outputs).replaceAll(/make-\w+-\d+/g, 'POD'));
    expect(reported('ours')).toEqual(reported('theirs'));
  });

  const withPlugin = sharedController({ since: 4, config: PLUGIN_CONFIG });

  test('a plugin whose image has no libc of ours saves for one step and loads for the next', async (t) => {
    skipUnder(t, ['gvisor'], "under gVisor the plugin's socket doesn't reach another container");
    const running = await withPlugin(t);
    const folder = pluginFolder(t);
    const mounted = (kind, name) =>
      JSON.stringify({
        volumes: [{ name: 'plugin', hostPath: { path: folder } }],
        [kind]: [{ name, volumeMounts: [{ name: 'plugin', mountPath: '/plugin' }] }],
      });
    const plugin = { name: 'files', configuration: '/plugin/kept', key: 'a.tgz' };
    const flow = await running.submit({
      templates: [
        {
          name: 'all',
          steps: [[{ name: 'save', template: 'save' }], [{ name: 'load', template: 'load' }]],
        },
        {
          name: 'save',
          podSpecPatch: mounted('containers', 'artifact-plugin-files'),
          container: shell('mkdir /d; echo kept >/d/f'),
          ...outputs({ name: 'a', path: '/d', plugin }),
        },
        {
          name: 'load',
          podSpecPatch: mounted('initContainers', 'init-artifact-files'),
          container: shell('grep kept /in/f'),
          ...inputs({ name: 'a', path: '/in', plugin }),
        },
      ],
    });
    const { phase, nodes } = await flow.ended();
    expect([phase, nodes.flatMap(({ message }) => message ?? [])]).toEqual(['Succeeded', []]);
    expect(String(execFileSync('tar', ['-tzf', join(folder, 'kept/a.tgz')]))).toBe('d\nd/f\n');
  });
});
