import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { VERSION } from '../../src/base/version.ts';
import { get } from '../support/cluster/api.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { startPod } from '../support/cluster/pods.ts';
import { labStore } from '../support/cluster/step-pod.ts';
import { mainStepPod, putObjects, workplace } from '../support/cluster/templates.ts';
import { isComplete } from '../support/task-result.ts';

function dataTemplate(source, ...expressions) {
  const transformation = expressions.map((expression) => ({ expression }));
  return { data: { source: { artifactPaths: { name: 'files', ...source } }, transformation } };
}

async function withObjects(t) {
  const { space, root, step } = await workplace(t);
  mkdirSync(join(root, 'argo/secret/store'), { recursive: true });
  writeFileSync(join(root, 'argo/secret/store/user'), process.env.LAB_S3_ACCESS_KEY);
  writeFileSync(join(root, 'argo/secret/store/password'), process.env.LAB_S3_SECRET_KEY);
  await putObjects(
    ['in/a.pdf', 'in/deep/b.csv', 'in/marker/', 'inner'].map((key) => `${space.name}/${key}`),
  );
  return { space, top: space.name, step, run: (template) => step(template).ended };
}

describe.concurrent('data', () => {
  test('lists and transforms keys in a pod', async (t) => {
    const space = await testNamespace(t);
    await putObjects([`${space.name}/a.pdf`, `${space.name}/b.txt`]);
    const steps = ['filter(data, {# endsWith ".pdf"})', '', 'map(data, {# + ".ready"})'];
    const pod = mainStepPod('v4.1', dataTemplate(labStore(space.name), ...steps));
    pod.spec.volumes.push({ name: 'store', secret: { secretName: 'store' } });
    pod.spec.containers[0].volumeMounts.push({ name: 'store', mountPath: '/argo/secret/store' });
    const { phase, result } = await (await startPod(space, pod)).ended();
    expect([phase, isComplete(result), result.outputs]).toEqual([
      'Succeeded',
      true,
      { result: `["${space.name}/a.pdf.ready"]` },
    ]);
    expect(result.metadata.labels['argoexec-ts/version']).toBe(VERSION);
  });

  test("lists a folder's files, with the repository's connection and its own bucket and key", async (t) => {
    const { top, run } = await withObjects(t);
    const listed = async (s3, archiveLocation, ...steps) =>
      JSON.parse(
        (await run({ ...dataTemplate({ s3 }, ...steps), archiveLocation })).result.outputs.result,
      );
    const files = [`${top}/in/a.pdf`, `${top}/in/deep/b.csv`];
    const bucket = process.env.LAB_S3_BUCKET;
    expect(await listed({ key: `${top}/in` }, labStore('elsewhere'))).toEqual(files);
    expect(await listed({ key: `${top}/inner` }, labStore('elsewhere'))).toEqual([]);
    expect(
      await listed(
        { bucket },
        labStore('elsewhere', { bucket: 'other' }),
        `filter(data, # startsWith "${top}/")`,
      ),
    ).toEqual([...files, `${top}/inner`]);
  });

  test('ends a long expression on SIGTERM, and completes the result', async (t) => {
    const { space, top, step } = await withObjects(t);
    const main = step(dataTemplate(labStore(top), 'let a = 1..300000; count(a, [-#] in a)'));
    await main.printed('listed the source');
    // An open result would hold the workflow if the process were killed now.
    expect((await get(`${space.argo}/workflowtaskresults`)).items).toEqual([]);
    main.kill('SIGTERM');
    const { code, stderr, result } = await main.ended;
    expect([code, isComplete(result)]).toEqual([64, true]);
    expect(stderr).toContain('the step was told to stop before it was done');
  });

  test('says which stage failed, and completes the result', async (t) => {
    const { top, run } = await withObjects(t);
    const source = 'Error: unable to process data template: unable to process data source: ';
    const step =
      'Error: unable to process data template: unable to process data transformation: error processing data step ';
    for (const [template, message] of [
      [{ data: {} }, `${source}no valid source`],
      [
        dataTemplate(labStore(`${top}/absent`)),
        `${source}unable to source artifact paths: no key found of name`,
      ],
      [dataTemplate(labStore(top), 'data', 'files'), `${step}1: unknown name files`],
      [
        dataTemplate(labStore(top), 'len(map(1..1000000, 1..1000000))'),
        `${step}0: memory budget exceeded`,
      ],
      [dataTemplate(labStore(top), 'data[9]'), `${step}0: index out of range`],
    ]) {
      const { code, stderr, result } = await run(template);
      expect([code, stderr, isComplete(result)]).toEqual([
        64,
        expect.stringContaining(message),
        true,
      ]);
    }
  });
});
