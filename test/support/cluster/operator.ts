// `argoexec control`, run from outside the cluster by an account that has only the shipped Role.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import { eventually, scratchFolder, start } from '../process.ts';
import { request } from './api.ts';

const PROGRAM = resolve(`dist/linux-${process.arch}/argoexec`);
const ROLE = parse(readFileSync('platform/kubernetes/control-role.yaml', 'utf8'));
let accounts = 0;

/** Makes a service account with these rules, or gives an existing one more, and waits until they hold. */
export async function grant(space, name, rules, { exists = false } = {}) {
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${space.name}`;
  const metadata = { name: `${name}-${++accounts}` };
  if (!exists) await request('POST', `${space.core}/serviceaccounts`, { metadata: { name } });
  await request('POST', `${rbac}/roles`, { metadata, rules });
  await request('POST', `${rbac}/rolebindings`, {
    metadata,
    roleRef: { kind: 'Role', name: metadata.name },
    subjects: [{ kind: 'ServiceAccount', name, namespace: space.name }],
  });
  const [{ apiGroups, resources, verbs }] = rules;
  const spec = {
    user: `system:serviceaccount:${space.name}:${name}`,
    resourceAttributes: {
      namespace: space.name,
      group: apiGroups[0],
      resource: resources[0],
      verb: verbs[0],
    },
  };
  const review = () =>
    request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
  await eventually('the role to hold', async () => (await review()).status.allowed);
}

/** Gives a function that runs a command with `-o json`. Its `table` runs one without. */
export async function operator(t, space, { without } = {}) {
  const name = `operator-${++accounts}`;
  await grant(
    space,
    name,
    ROLE.rules.filter(({ resources }) => !resources.includes(without)),
  );
  const argoexec = await programAs(t, space, name);
  const table = (...words) => argoexec('control', ...words);
  const control = async (...words) => {
    const { code, stdout, stderr } = await table(...words, '-o', 'json');
    return { code, rows: stdout && JSON.parse(stdout), stderr };
  };
  return Object.assign(control, { table });
}

/** Gives a function that runs argoexec in the namespace, with a token of one of its service accounts. Its `start` doesn't wait. */
export async function programAs(t, space, account) {
  const { status } = await request('POST', `${space.core}/serviceaccounts/${account}/token`, {
    spec: {},
  });
  const folder = scratchFolder(t);
  const config = parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
  config.users[0].user = { tokenFile: 'token' };
  writeFileSync(join(folder, 'token'), status.token);
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  const flags = ['--kubeconfig', join(folder, 'config'), '-n', space.name];
  const begin = (...words) => start(t, [PROGRAM, ...flags, ...words]);
  return Object.assign((...words) => begin(...words).ended, { start: begin });
}
