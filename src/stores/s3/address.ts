import { quote } from '../../base/errors.ts';
import { awsPartition } from '../credentials/aws-partition.ts';
import type { S3Location } from '../location-types.ts';
import { checkBucketName, parseUrl } from '../wire.ts';

export interface Address {
  bucket: string;
  isGoogle: boolean;
  /** Empty if it has to be looked up. */
  region: string;
  /** The server for a region, and what the path of each object starts with there. */
  locate: (region: string) => { url: URL; root: string };
}

const AWS_HOST = /\.amazonaws\.com(\.cn)?$/;
const AWS_REGION = /(?:^|\.)s3[.-](?:fips[.-])?(?:dualstack\.)?([a-z]{2,4}(?:-[a-z]+)+-\d+)\./;
/** Any of these stands for the endpoint of the bucket's region. A FIPS or private one doesn't. */
const AWS_PUBLIC =
  /^s3(-external-1|[.-](dualstack\.)?[a-z]{2}(-[a-z]+)+-\d+)?\.amazonaws\.com(\.cn)?$/;
const GOOGLE_HOST = 'storage.googleapis.com';

export function readAddress(location: S3Location): Address {
  const { endpoint, at } = location;
  const bucket = checkBucketName(location);
  if (!/^[^/@?#]+\/?$/.test(endpoint)) {
    const fix = 'leave out http:// and https://, and set insecure: true for plain HTTP';
    throw new Error(`${at}.endpoint must be a host with an optional port (${fix})`);
  }
  const server = parseUrl(`${at}.endpoint`, endpoint, location.insecure ? 'http' : 'https');
  const isVirtual = isVirtualHosted(location, server);
  const isAws = AWS_HOST.test(server.hostname);
  return {
    bucket,
    isGoogle: server.hostname === GOOGLE_HOST,
    region: location.region || (isAws && AWS_REGION.exec(server.host)?.[1]) || '',
    locate: (region) => {
      const host = AWS_PUBLIC.test(server.host) ? regionalHost(region) : server.host;
      const origin = `${server.protocol}//${isVirtual ? `${bucket}.` : ''}${host}`;
      return { url: parseUrl(`${at}.endpoint`, origin), root: isVirtual ? '' : `/${bucket}` };
    },
  };
}

/** The host that Argo's executor uses, and so the one that a cluster's allow-list has. It has IPv6 too. */
function regionalHost(region: string): string {
  const { domain } = awsPartition(region);
  return `s3.${region.includes('-iso') ? '' : 'dualstack.'}${region}.${domain}`;
}

function isVirtualHosted({ addressingStyle: style, bucket, at }: S3Location, server: URL): boolean {
  if (style === 'path' || style === 'virtual-hosted') return style !== 'path';
  if (style !== '')
    throw new Error(`${at}.addressingStyle: ${quote(style)} is neither path nor virtual-hosted`);
  // A wildcard certificate covers one label only.
  const label = server.protocol === 'https:' ? /^[a-z\d-]+$/ : /^[a-z\d.-]+$/;
  const { hostname } = server;
  const isS3 = AWS_HOST.test(hostname) && /^s3[.-]/.test(hostname);
  return (
    label.test(bucket) && (isS3 || hostname === GOOGLE_HOST || hostname.endsWith('.aliyuncs.com'))
  );
}
