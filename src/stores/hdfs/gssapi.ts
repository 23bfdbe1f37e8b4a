// MIT Kerberos, called through koffi. The names and numbers are those of RFC 2744 and gssapi_ext.h.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type * as Koffi from 'koffi';
import { messageOf } from '../../base/errors.ts';
import { embeddedFile } from '../../osspecific/assets.ts';

const LIBRARY = 'libgssapi_krb5.so.2';
const INITIATE = 1;
/** Mutual authentication, replay and order checks, privacy and integrity. */
const FLAGS = 2 | 4 | 8 | 16 | 32;
const CONTINUE_NEEDED = 1;
const [GSS_CODE, MECHANISM_CODE] = [1, 2];
/** 1.2.840.113554.1.2.2.1: a name is a Kerberos principal, so no host name is looked up. */
const PRINCIPAL_NAME = Buffer.from('2a864886f71201020201', 'hex');

/** A session with one service. */
export interface SecurityContext extends Disposable {
  /** Gives the token to send, and whether the service has proved who it is. It may wait for the KDC. */
  step: (received?: Buffer) => Promise<{ token: Buffer; isComplete: boolean }>;
  wrap: (bytes: Buffer, encrypts: boolean) => Buffer;
  unwrap: (token: Buffer) => Buffer;
}

export interface Gssapi {
  /** `store` names the keytab or the cache. With an empty `client`, the cache's own principal is used. */
  connect: (
    client: string,
    store: Record<string, string>,
    service: string,
  ) => Promise<SecurityContext>;
}

/** A pointer that the library sets. */
type Handle = [unknown];
/** A gss_buffer_desc that the library fills. */
interface Output {
  length?: number;
  value?: unknown;
}

let loaded: Gssapi | undefined;

/** A native module loads only from a file, which is put in `folder`. */
export function loadGssapi(folder: string): Gssapi {
  try {
    if (loaded) return loaded;
    if (process.platform !== 'linux') throw new Error('only the Linux program can use it');
    const file = join(folder, 'koffi.node');
    writeFileSync(file, embeddedFile('koffi.node'));
    return (loaded = bind(createRequire(file)(file)));
  } catch (cause) {
    const fields = 'krbKeytabSecret and krbCCacheSecret';
    throw new Error(`${fields} need MIT Kerberos (${LIBRARY}): ${messageOf(cause)}`, { cause });
  }
}

function bind(koffi: typeof Koffi): Gssapi {
  koffi.struct('Bytes', { length: 'size_t', value: 'void *' });
  koffi.struct('Oid', { length: 'uint32_t', elements: 'void *' });
  koffi.struct('Pair', { key: 'const char *', value: 'const char *' });
  koffi.struct('Pairs', { count: 'uint32_t', elements: 'Pair *' });
  const library = koffi.load(LIBRARY);
  const declare = (name: string, parameters: string): Koffi.KoffiFunction =>
    library.func(`uint32_t gss_${name}(_Out_ uint32_t *, ${parameters})`);
  const importName = declare('import_name', 'Bytes *, Oid *, _Out_ void **');
  const acquire = declare(
    'acquire_cred_from',
    'void *, uint32_t, void *, int, Pairs *, _Out_ void **, void *, void *',
  );
  const initiate = declare(
    'init_sec_context',
    'void *, _Inout_ void **, void *, void *, uint32_t, uint32_t, void *, Bytes *, void *, _Out_ Bytes *, void *, void *',
  );
  const wrap = declare('wrap', 'void *, int, uint32_t, Bytes *, void *, _Out_ Bytes *');
  const unwrap = declare('unwrap', 'void *, Bytes *, _Out_ Bytes *, void *, void *');
  const describe = declare(
    'display_status',
    'uint32_t, int, void *, _Inout_ uint32_t *, _Out_ Bytes *',
  );
  const releaseBytes = declare('release_buffer', 'Bytes *');
  const releaseName = declare('release_name', '_Inout_ void **');
  const releaseCredentials = declare('release_cred', '_Inout_ void **');
  const releaseContext = declare('delete_sec_context', '_Inout_ void **, void *');

  function take(output: Output): Buffer {
    if (!output.length) return Buffer.alloc(0);
    const bytes = Buffer.from(koffi.decode(output.value, 'uint8_t', output.length));
    releaseBytes([0], output);
    return bytes;
  }

  function check(major: number, [minor]: [number]): number {
    if (major >>> 16 === 0) return major;
    const text: Output = {};
    describe([0], minor || major, minor ? MECHANISM_CODE : GSS_CODE, null, [0], text);
    throw new Error(take(text).toString());
  }

  function call(gss: Koffi.KoffiFunction, ...args: unknown[]): number {
    const minor: [number] = [0];
    return check(gss(minor, ...args), minor);
  }

  async function callOnThread(gss: Koffi.KoffiFunction, ...args: unknown[]): Promise<number> {
    const minor: [number] = [0];
    return check(Number(await promisify(gss.async)(minor, ...args)), minor);
  }

  function nameOf(principal: string): Handle {
    const name: Handle = [null];
    const type = { length: PRINCIPAL_NAME.length, elements: PRINCIPAL_NAME };
    if (principal !== '') call(importName, input(Buffer.from(principal)), type, name);
    return name;
  }

  async function connect(
    client: string,
    store: Record<string, string>,
    service: string,
  ): Promise<SecurityContext> {
    const [own, target] = [nameOf(client), nameOf(service)];
    const credentials: Handle = [null];
    const context: Handle = [null];
    const session: SecurityContext = {
      async step(received) {
        const token: Output = {};
        const wishes = [null, FLAGS, 0, null, received ? input(received) : null, null];
        const status = await callOnThread(
          initiate,
          credentials[0],
          context,
          target[0],
          ...wishes,
          token,
          null,
          null,
        );
        return { token: take(token), isComplete: status !== CONTINUE_NEEDED };
      },
      wrap(bytes, encrypts) {
        const token: Output = {};
        call(wrap, context[0], Number(encrypts), 0, input(bytes), null, token);
        return take(token);
      },
      unwrap(token) {
        const bytes: Output = {};
        const status = call(unwrap, context[0], input(token), bytes, null, null);
        if (status !== 0) throw new Error('a message was repeated or out of order');
        return take(bytes);
      },
      [Symbol.dispose]() {
        releaseContext([0], context, null);
        releaseCredentials([0], credentials);
        for (const name of [own, target]) releaseName([0], name);
      },
    };
    const elements = Object.entries(store).map(([key, value]) => ({ key, value }));
    const pairs = { count: elements.length, elements };
    await callOnThread(acquire, own[0], 0, null, INITIATE, pairs, credentials, null, null);
    return session;
  }

  return { connect };
}

function input(bytes: Buffer): Output {
  return { length: bytes.length, value: bytes };
}
