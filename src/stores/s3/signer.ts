import { createHash, createHmac } from 'node:crypto';
import type { Hash, Hmac } from 'node:crypto';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Headers } from '../wire.ts';

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

export interface Unsigned {
  method: string;
  url: URL;
  /** Escaped already. */
  path: string;
  query: Record<string, string>;
  headers: Headers;
  body?: string;
}

/** The request's headers with AWS's signature, version 4. */
export async function sign(
  { url, headers, ...rest }: Unsigned,
  scope: { service: string; region: string; credentials: AwsKeys },
): Promise<Headers> {
  const signer = new SignatureV4({ ...scope, sha256: Sha256, uriEscapePath: false });
  const { protocol, hostname, host } = url;
  return (await signer.sign({ ...rest, protocol, hostname, headers: { ...headers, host } }))
    .headers;
}

class Sha256 {
  private readonly hash: Hash | Hmac;

  constructor(secret?: string | ArrayBuffer | ArrayBufferView) {
    this.hash = secret === undefined ? createHash('sha256') : createHmac('sha256', bytesOf(secret));
  }

  update(data: string | ArrayBuffer | ArrayBufferView): void {
    this.hash.update(bytesOf(data));
  }

  async digest(): Promise<Uint8Array> {
    return this.hash.digest();
  }
}

function bytesOf(data: string | ArrayBuffer | ArrayBufferView): Buffer {
  if (typeof data === 'string') return Buffer.from(data);
  if (!ArrayBuffer.isView(data)) return Buffer.from(data);
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}
