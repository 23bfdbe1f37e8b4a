import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { request } from '../support/cluster/api.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { startPod } from '../support/cluster/pods.ts';
import { shell, stepPod } from '../support/cluster/step-pod.ts';
import { resourceRules } from '../support/cluster/templates.ts';
import { obstacleToHadoop, startHadoop } from '../support/hadoop/hadoop.ts';

test('the image loads and saves with Kerberos, as any UID, on a read-only root', async (t) => {
  t.skip(obstacleToHadoop !== undefined, obstacleToHadoop);
  const space = await testNamespace(t, resourceRules());
  const java = startHadoop(t);
  const kdc = `127.0.0.1:${await java.ask('kerberos')}`;
  const hadoop = await java.startCluster({
    'hadoop.rpc.protection': 'privacy',
    'dfs.data.transfer.protection': 'privacy',
  });
  await hadoop.write('/input', 'text');
  const keytab = readFileSync(join(java.folder, 'alice.keytab'), 'base64');
  await request('PATCH', `${space.core}/secrets/store`, { data: { keytab } });
  const conf = `[libdefaults]\nudp_preference_limit = 1\n[realms]\nEXAMPLE.COM = {\nkdc = ${kdc}\n}\n`;
  await request('POST', `${space.core}/configmaps`, {
    metadata: { name: 'kerberos' },
    data: { conf },
  });
  const at = (path) => ({
    path: `/tmp${path}`,
    archive: { none: {} },
    hdfs: {
      path,
      addresses: hadoop.addresses,
      krbKeytabSecret: { name: 'store', key: 'keytab' },
      krbUsername: 'alice',
      krbRealm: 'EXAMPLE.COM',
      krbConfigConfigMap: { name: 'kerberos', key: 'conf' },
      krbServicePrincipalName: 'nn/_HOST',
      dataTransferProtection: 'privacy',
    },
  });
  const pod = stepPod(
    {
      container: shell('tr a-z A-Z < /tmp/input > /tmp/output'),
      inputs: { artifacts: [{ name: 'in', ...at('/input') }] },
      outputs: { artifacts: [{ name: 'out', ...at('/output') }] },
    },
    { executor: { securityContext: { runAsUser: 12345, readOnlyRootFilesystem: true } } },
  );
  // The mini cluster listens on the lab node's loopback interface only.
  pod.spec.hostNetwork = true;
  const { phase, messages } = await (await startPod(space, pod)).ended();
  expect([phase, messages.init, messages.wait]).toEqual(['Succeeded', undefined, undefined]);
  expect(String(await hadoop.read('/output'))).toBe('TEXT');
});
