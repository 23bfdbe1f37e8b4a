import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { ARTIFACT_FIELDS } from '../../../src/stores/known-fields.ts';
import { locationOf, storePod } from '../../support/stores/context.ts';

const CRD = join(
  process.env.ARGO_CRDS_DIR ?? '../shared/crds',
  'minimal/argoproj.io_workflowtasksets.yaml',
);
const named = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, true]));
const PARAMETER = {
  ...named('name value default enum description globalName'),
  valueFrom: named(
    'path default jsonPath jqFilter configMapKeyRef event expression parameter supplied',
  ),
};

/** Before a new field is added here, decide whether the executor has to act on it. */
const TEMPLATE_FIELDS = {
  // The controller acts on these alone.
  ...named(`activeDeadlineSeconds affinity annotations automountServiceAccountToken dag executor
    failFast hostAliases memoize metrics nodeSelector parallelism pendingTimeout podResources
    podSpecPatch priorityClassName resourceClaims schedulerName serviceAccountName steps suspend
    synchronization timeout tolerations volumes`),
  ...named(
    'name metadata daemon container script sidecars initContainers securityContext retryStrategy plugin',
  ),
  containerSet: { ...named('containers volumeMounts'), retryStrategy: named('retries duration') },
  resource: {
    ...named(
      'action flags manifest mergeStrategy setOwnerReference successCondition failureCondition',
    ),
    manifestFrom: { artifact: ARTIFACT_FIELDS },
  },
  data: { source: { artifactPaths: ARTIFACT_FIELDS }, transformation: named('expression') },
  http: {
    ...named('url method body timeoutSeconds successCondition insecureSkipVerify'),
    bodyFrom: named('bytes'),
    headers: { ...named('name value'), valueFrom: named('secretKeyRef') },
  },
  archiveLocation: ARTIFACT_FIELDS,
  inputs: { artifacts: ARTIFACT_FIELDS, parameters: PARAMETER },
  outputs: { artifacts: ARTIFACT_FIELDS, parameters: PARAMETER, ...named('result exitCode') },
};

function newFields(schema, known, at) {
  if (known === undefined) return [at];
  if (known === true) return [];
  return Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([name, inner]) =>
    newFields(inner, known[name], `${at}.${name}`),
  );
}

test("Argo's CRDs have no field of a template or an artifact that is new to us", (t) => {
  t.skip(!existsSync(CRD), "needs Argo's CRDs: set ARGO_CRDS_DIR");
  const { spec } = parse(readFileSync(CRD, 'utf8')).spec.versions[0].schema.openAPIV3Schema
    .properties;
  const template = spec.properties.tasks.additionalProperties;
  expect(newFields(template, TEMPLATE_FIELDS, 'template')).toEqual([]);
  const auth =
    template.properties.inputs.properties.artifacts.items.properties.http.properties.auth;
  auth.properties.bearer = {};
  expect(newFields(template, TEMPLATE_FIELDS, 'template')).toEqual([
    'template.inputs.artifacts.http.auth.bearer',
  ]);
});

const URL = 'http://127.0.0.1:1/a';
const SECRET = { name: 'a', key: 'b' };

test.for([
  ['artifact.http.auth.future', { http: { url: URL, auth: { future: { header: 'x' } } } }],
  ['artifact.git.githubApp', { git: { repo: URL, githubApp: { privateKeySecret: SECRET } } }],
  ['artifact.s3.encryptionOptions.mode', { s3: { key: 'a', encryptionOptions: { mode: 'x' } } }],
  ['artifact.gcs.kmsKeyName', { gcs: { bucket: 'b', key: 'a', kmsKeyName: 'x' } }],
  ['artifact.encryptWith', { encryptWith: 'age' }],
  ['archiveLocation.s3.roleExternalID', { s3: { key: 'a' } }, { s3: { roleExternalID: 'x' } }],
])('refuses %s by name', ([name, artifact, archive]) => {
  expect(() => locationOf(artifact, archive)).toThrow(`${name} is unknown to this executor`);
});

test('warns of any other field that is set', async (t) => {
  const pod = storePod(t);
  await pod.open({
    author: 'me',
    http: { url: URL, retries: 3, auth: { bearer: { tokenSecret: null } } },
  });
  expect(pod.warnings.map(({ field }) => field)).toEqual([
    'artifact.author',
    'artifact.http.retries',
  ]);
});
