import { readdirSync, statSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { run, scratchFolder } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';

const modeOf = (path) => statSync(path).mode & 0o777;

describe('init', () => {
  test('writes the template, the script and a small argoexec, for any UID to use', async (t) => {
    const script = { source: 'echo "zoë 🙂"\r\n\0' };
    const pod = await scratchPod(t, { script });
    expect(pod.read('argo/staging/script')).toBe(script.source);
    expect(JSON.parse(pod.read('var/run/argo/template')).script).toEqual(script);
    const files = [
      'argo/staging/script',
      'var/run/argo/template',
      'var/run/argo/argoexec',
      'var/run/argo/ctr/main',
    ];
    expect(files.map((name) => modeOf(pod.path(name)))).toEqual([0o755, 0o444, 0o555, 0o777]);
    expect(statSync(pod.shim).size).toBeLessThan(2_000_000);
  });

  test('can run again, as it does when the kubelet makes the sandbox anew', async (t) => {
    const pod = await scratchPod(t, { script: { source: 'true' } });
    expect(await pod.init().ended).toMatchObject({ code: 0, stderr: '' });
  });

  test('reads an offloaded template, which the others then find', async (t) => {
    const pod = await scratchPod(
      t,
      {},
      { init: false, env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' } },
    );
    pod.write(
      'argo/config/ARGO_TEMPLATE',
      JSON.stringify({ script: { source: `#${'x'.repeat(200_000)}\necho long` } }),
    );
    expect(await pod.init({ env: { ARGO_TEMPLATE: 'offloaded' } }).exited).toBe(0);
    expect((await pod.runStep('sh argo/staging/script')).result.outputs.result).toBe('long');
  });

  test('works from the lone Node program, and leaves nothing in the temporary folder', async (t) => {
    const [root, TMPDIR] = [scratchFolder(t), scratchFolder(t)];
    const { code } = await run(t, [inject('install').alone, 'init', '--root', root], {
      env: { ARGO_TEMPLATE: '{}', TMPDIR },
    });
    expect([code, readdirSync(TMPDIR), modeOf(`${root}/var/run/argo/argoexec`)]).toEqual([
      0,
      [],
      0o555,
    ]);
  });
});

describe.for(['init', 'wait'])('%s with a malformed template', (command) => {
  const set = (containerSet) => JSON.stringify({ containerSet });

  test.for([
    ['{"name":', /^ARGO_TEMPLATE is not valid JSON: /],
    ['{"password":hunter2}', /^ARGO_TEMPLATE is not valid JSON: Unexpected token 'h'$/],
    ['null', /^ARGO_TEMPLATE must be an object$/],
    ['', /^ARGO_TEMPLATE is not set/],
    ['offloaded', /^ARGO_TEMPLATE is offloaded, and .* no such file or directory$/],
    ['{"outputs":{"parameters":{}}}', /^ARGO_TEMPLATE.outputs.parameters must be a list$/],
    [
      '{"sidecars":[{"name":"../x"}]}',
      /^ARGO_TEMPLATE.sidecars\[0\].name: "..\/x" is not a container's name$/,
    ],
    [
      set({ retryStrategy: { duration: '5 min' } }),
      /retryStrategy.duration: "5 min" is not a duration/,
    ],
    [set({ retryStrategy: { retries: 'many' } }), /retryStrategy.retries must be a whole number$/],
    [
      set({ containers: [{ name: 'a', dependencies: ['a'] }] }),
      /dependencies of "a" are unknown or form a cycle$/,
    ],
  ])('%j exits 2 with one line', async ([ARGO_TEMPLATE, cause], t) => {
    const pod = await scratchPod(t, {}, { init: false });
    const { code, stderr } = await pod.executor([command], { env: { ARGO_TEMPLATE } }).ended;
    expect(pod.message(command)).toMatch(cause);
    expect([code, stderr]).toEqual([2, `Error: ${pod.message(command)}\n`]);
  });
});
