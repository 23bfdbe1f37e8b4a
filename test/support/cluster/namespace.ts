import { randomBytes } from 'node:crypto';
import { eventually } from '../process.ts';
import { changePods } from './admission.ts';
import { ARGO, get, needsLab, request } from './api.ts';
import { VARIANT, VARIANTS } from './variants.ts';

export const EXECUTOR_RULES = [
  { apiGroups: ['argoproj.io'], resources: ['workflowtaskresults'], verbs: ['create', 'patch'] },
];

/** A namespace for one test, whose default service account has `rules`. */
export async function testNamespace(t, rules, variant) {
  needsLab(t);
  const space = await createNamespace(rules, variant);
  t.onTestFinished(space.remove);
  return { ...space, skipTest: t.skip };
}

/** It has a Secret `store`, with the keys `user` and `password` of the lab's MinIO. */
export async function createNamespace(rules = EXECUTOR_RULES, variant = VARIANT) {
  const { labels, change } = VARIANTS[variant] ?? {};
  const name = `test-${randomBytes(4).toString('hex')}`;
  const core = `/api/v1/namespaces/${name}`;
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${name}`;
  const metadata = { name: 'executor' };
  const created = await request('POST', '/api/v1/namespaces', { metadata: { name, labels } });
  await request('POST', `${rbac}/roles`, { metadata, rules });
  await request('POST', `${rbac}/rolebindings`, {
    metadata,
    roleRef: { kind: 'Role', name: 'executor' },
    subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: name }],
  });
  const stringData = {
    user: process.env.LAB_S3_ACCESS_KEY,
    password: process.env.LAB_S3_SECRET_KEY,
  };
  await request('POST', `${core}/secrets`, { metadata: { name: 'store' }, stringData });
  await eventually('the service account', () => get(`${core}/serviceaccounts/default`), {
    everyMs: 100,
  });
  await eventually('the CA', () => get(`${core}/configmaps/kube-root-ca.crt`), { everyMs: 100 });
  const webhook = change && (await changePods(created, change));
  return {
    name,
    core,
    argo: `${ARGO}/namespaces/${name}`,
    async remove() {
      await request('DELETE', `${core}/pods?gracePeriodSeconds=1`);
      await request('DELETE', core);
      webhook?.close();
    },
  };
}
