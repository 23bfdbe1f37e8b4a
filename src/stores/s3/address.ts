import { quote } from '../../base/errors.ts';
import { awsPartition } from '../credentials/aws-partition.ts';
import type { S3Location } from '../location-types.ts';
import { checkBucketName, parseUrl } from '../wire.ts';

export interface Address {
  bucket: string;
  isGoogle: boolean;
  /** Empty if it has to be looked up. */
  region: string;
  /** Whether each region has a server of its own, which may be the only one that a cluster reaches. */
  hasRegionalHosts: boolean;
  /** Whether it is a directory bucket of S3 Express. */
  isExpress: boolean;
  /** The server for a region, or without one the endpoint, and what each object's path starts with there. */
  locate: (region: string) => { url: URL; root: string };
}

const AWS_HOST = /\.amazonaws\.com(\.cn)?$/;
const AWS_REGION = /(?:^|\.)s3[.-](?:fips[.-])?(?:dualstack\.)?([a-z]{2,4}(?:-[a-z]+)+-\d+)\./;
/** Any of these stands for the endpoint of the bucket's region. A FIPS or private one doesn't. */
const AWS_PUBLIC =
  /^s3(-external-1|[.-](dualstack\.)?[a-z]{2}(-[a-z]+)+-\d+)?\.amazonaws\.com(\.cn)?$/;
/** A directory bucket's name has its zone. */
const EXPRESS_BUCKET = /--([a-z\d]+(?:-[a-z\d]+)+)--x-s3$/;
const EXPRESS_HOST = /^s3express-[a-z\d-]+\.([a-z\d-]+)\.amazonaws\.com(\.cn)?$/;
const GOOGLE_HOST = 'storage.googleapis.com';

export function readAddress(location: S3Location): Address {
  const { endpoint, at } = location;
  const bucket = checkBucketName(location);
  if (!/^[^/@?#]+\/?$/.test(endpoint)) {
    const fix = 'leave out http:// and https://, and set insecure: true for plain HTTP';
    throw new Error(`${at}.endpoint must be a host with an optional port (${fix})`);
  }
  const server = parseUrl(`${at}.endpoint`, endpoint, location.insecure ? 'http' : 'https');
  const isAws = AWS_HOST.test(server.hostname);
  const expressRegion = EXPRESS_HOST.exec(server.host)?.[1];
  const named =
    location.region || expressRegion || (isAws && AWS_REGION.exec(server.host)?.[1]) || '';
  const zone = isAws ? EXPRESS_BUCKET.exec(bucket)?.[1] : undefined;
  if (zone && named === '')
    throw new Error(`${at}.region is required for a directory bucket of S3 Express`);
  const isVirtual = isVirtualHosted(location, server) || zone !== undefined;
  const hasRegionalHosts = AWS_PUBLIC.test(server.host) || expressRegion !== undefined;
  return {
    bucket,
    isGoogle: server.hostname === GOOGLE_HOST,
    region: named,
    hasRegionalHosts,
    isExpress: zone !== undefined,
    locate: (region) => {
      const host = hasRegionalHosts && region !== '' ? regionalHost(region, zone) : server.host;
      const origin = `${server.protocol}//${isVirtual ? `${bucket}.` : ''}${host}`;
      return { url: parseUrl(`${at}.endpoint`, origin), root: isVirtual ? '' : `/${bucket}` };
    },
  };
}

/** The host that Argo's executor uses, and so the one that a cluster's allow-list has. It has IPv6 too. */
function regionalHost(region: string, zone: string | undefined): string {
  const { domain } = awsPartition(region);
  if (zone) return `s3express-${zone}.${region}.${domain}`;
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
