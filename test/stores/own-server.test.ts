// The suite on any S3 server on this machine, such as Ceph's radosgw. Its user must be `store-user`,
// with the secret `store-password`.
import { MIB } from '../support/stores/context.ts';
import { s3Artifact } from '../support/stores/servers.ts';
import { storeSuite } from '../support/stores/suite.ts';

const port = Number(process.env.TEST_S3_PORT);

storeSuite({
  server: () => port,
  artifactFor: s3Artifact,
  partSize: 5 * MIB,
  obstacle: port ? undefined : 'needs the port of an S3 server in TEST_S3_PORT',
});
