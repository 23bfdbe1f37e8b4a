import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { serve } from './proxy.ts';

export const md5 = (bytes) => createHash('md5').update(bytes).digest('hex');

export function refusal(status, code, message = '') {
  return { status, body: `<Error><Code>${code}</Code><Message>${message}</Message></Error>` };
}

/**
 * An S3 for the quirks of stores that can't run here. It knows `Content-MD5` and no other checksum.
 * `quirk(request)` may answer first, and `describe(bytes, parts)` adds to a new object's headers.
 */
export async function plainS3(t, { quirk = () => undefined, describe = () => ({}), tls } = {}) {
  const [objects, uploads, seen] = [new Map(), new Map(), []];
  const keep = (key, sent, body, parts) => {
    const tag = parts
      ? `${md5(Buffer.from(parts.map(md5).join(''), 'hex'))}-${parts.length}`
      : md5(body);
    const notes = Object.entries(sent).filter(([name]) => name.startsWith('x-amz-meta-'));
    const headers = { etag: `"${tag}"`, ...Object.fromEntries(notes), ...describe(body, parts) };
    objects.set(key, { body, headers });
    return { headers: { etag: headers.etag } };
  };
  function answer({ method, key, query, headers, body }) {
    if (
      headers['content-md5'] &&
      Buffer.from(headers['content-md5'], 'base64').toString('hex') !== md5(body)
    )
      return refusal(400, 'BadDigest');
    if (query.has('uploads')) {
      uploads.set(String(seen.length), { headers, parts: [] });
      return { body: `<R><UploadId>${seen.length}</UploadId></R>` };
    }
    const upload = uploads.get(query.get('uploadId'));
    if (upload && method === 'PUT') {
      upload.parts[query.get('partNumber') - 1] = body;
      return { headers: { etag: `"${md5(body)}"` } };
    }
    if (upload) {
      uploads.delete(query.get('uploadId'));
      if (method === 'DELETE') return { status: 204 };
      keep(key, upload.headers, Buffer.concat(upload.parts), upload.parts);
      return { body: '<CompleteMultipartUploadResult/>' };
    }
    if (method === 'PUT') return keep(key, headers, body);
    const object = objects.get(key);
    if (!object) return refusal(404, 'NoSuchKey');
    const [, start, end] = /(\d+)-(\d+)/.exec(headers.range ?? '') ?? [];
    if (!end) return object;
    const range = {
      etag: object.headers.etag,
      'content-range': `bytes ${start}-${end}/${object.body.length}`,
    };
    return { status: 206, headers: range, body: object.body.subarray(+start, +end + 1) };
  }
  const handle = async (request, response) => {
    const { pathname: key, searchParams: query } = new URL(request.url, 'http://store');
    const { method, headers, socket } = request;
    const given = {
      method,
      key,
      query,
      headers,
      connection: socket.remotePort,
      body: await buffer(request),
    };
    seen.push(given);
    const { status = 200, body = '', ...more } = quirk(given) ?? answer(given);
    response.writeHead(status, { 'content-length': body.length, ...more.headers }).end(body);
  };
  return { ...(await serve(t, handle, { tls })), objects, uploads, seen };
}
