import { quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, textOf } from '../../base/json.ts';
import { awsPartition } from '../credentials/aws-partition.ts';
import { parseUrl, readBucketName } from '../wire.ts';

export interface Address {
  bucket: string;
  isSecure: boolean;
  /** Empty if it has to be looked up. */
  region: string;
  /** The server for a region, and what the path of each object starts with there. */
  locate: (region: string) => { url: URL; root: string };
}

const AWS_HOST = /\.amazonaws\.com(\.cn)?$/;
const AWS_REGION = /(?:^|\.)s3[.-](?:fips[.-])?(?:dualstack\.)?([a-z]{2,4}(?:-[a-z]+)+-\d+)\./;
const VIRTUAL_HOSTS = /^storage\.googleapis\.com$|\.aliyuncs\.com$/;

export function readAddress(json: Json): Address {
  const bucket = readBucketName(field(json, 'bucket'));
  const endpoint = field(json, 'endpoint');
  const isSecure = !flagOf(field(json, 'insecure'));
  if (!/^[^/@?#]+\/?$/.test(textOf(endpoint))) {
    const fix = 'leave out http:// and https://, and set insecure: true for plain HTTP';
    throw new Error(`${endpoint.at} must be a host with an optional port (${fix})`);
  }
  const server = parseUrl(endpoint.at, textOf(endpoint), isSecure ? 'https' : 'http');
  const isVirtual = isVirtualHosted(field(json, 'addressingStyle'), server, bucket);
  const isAws = AWS_HOST.test(server.hostname);
  return {
    bucket,
    isSecure,
    region: textOf(field(json, 'region')) || (isAws && AWS_REGION.exec(server.host)?.[1]) || '',
    locate: (region) => {
      const isGlobal = server.host === 's3.amazonaws.com';
      const host = isGlobal ? `s3.${region}.${awsPartition(region).domain}` : server.host;
      const origin = `${server.protocol}//${isVirtual ? `${bucket}.` : ''}${host}`;
      return { url: parseUrl(endpoint.at, origin), root: isVirtual ? '' : `/${bucket}` };
    },
  };
}

function isVirtualHosted(style: Json, server: URL, bucket: string): boolean {
  const name = textOf(style);
  if (name === 'path' || name === 'virtual-hosted') return name !== 'path';
  if (name !== '')
    throw new Error(`${style.at}: ${quote(name)} is neither path nor virtual-hosted`);
  // A wildcard certificate covers one label only.
  const label = server.protocol === 'https:' ? /^[a-z\d-]+$/ : /^[a-z\d.-]+$/;
  const isS3 = AWS_HOST.test(server.hostname) && /^s3[.-]/.test(server.hostname);
  return label.test(bucket) && (isS3 || VIRTUAL_HOSTS.test(server.hostname));
}
