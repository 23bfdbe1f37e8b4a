// Logs in at a NameNode with SASL's GSSAPI mechanism (RFC 4752), in Hadoop's RpcSaslProto messages.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { Limiter } from '../../base/limiter.ts';
import type { Fields, Message } from '../../base/protobuf.ts';
import { NetworkError } from '../../net/network-error.ts';
import { hostOf } from '../../net/url.ts';
import type { HdfsLocation } from '../location.ts';
import { privateFolder } from '../private-folder.ts';
import { secretPath } from '../secrets.ts';
import type { StoreContext } from '../store.ts';
import type { Transport, Wire } from './connection.ts';
import type { SecurityContext } from './gssapi.ts';
import { loadGssapi } from './gssapi.ts';
import type { Authenticate } from './rpc.ts';
import { receiveAnswer, requestOf, SASL_CALL } from './rpc.ts';

const [NEGOTIATE, INITIATE, RESPONSE, WRAP] = [1, 2, 4, 5];
const [NO_LAYER, INTEGRITY, PRIVACY] = [1, 2, 4];
const LARGEST_TOKEN = [0xff, 0xff, 0xff];
const NO_KDC = /Cannot (contact any KDC|resolve network address)/;

/** The library takes its configuration from a variable of the process. */
const logins = new Limiter(1);

export async function kerberosLogin(
  location: HdfsLocation,
  { paths, readConfigMap }: StoreContext,
): Promise<(address: URL) => Authenticate> {
  const { at, krbKeytabSecret: keytab, krbCCacheSecret: cache, krbConfigConfigMap } = location;
  const needed = ['krbServicePrincipalName', 'krbConfigConfigMap'] as const;
  const missing = [...needed, ...(keytab ? (['krbUsername', 'krbRealm'] as const) : [])].filter(
    (name) => !location[name],
  );
  if (missing.length > 0 || !krbConfigConfigMap)
    throw new Error(`${at}: Kerberos also needs ${missing.join(', ')}`);
  if (!readConfigMap) throw new Error(`${at}.krbConfigConfigMap can be read only in a step's pod`);
  const configuration = forMit(
    await readConfigMap(krbConfigConfigMap.name, krbConfigConfigMap.key),
  );
  const client = keytab ? `${location.krbUsername}@${location.krbRealm}` : '';
  const secret = keytab ?? cache;
  const file = secret && `FILE:${secretPath(paths, secret)}`;

  return (address) => async (wire, lifetime) => {
    using _turn = await logins.take();
    using folder = privateFolder(paths);
    writeFileSync(join(folder.path, 'krb5.conf'), configuration);
    process.env.KRB5_CONFIG = join(folder.path, 'krb5.conf');
    const service = serviceAt(location.krbServicePrincipalName, address);
    const store: Record<string, string> = keytab
      ? { client_keytab: `${file}`, ccache: `MEMORY:${randomUUID()}` }
      : { ccache: `${file}` };
    try {
      using held = new DisposableStack();
      const session = held.use(await loadGssapi(folder.path).connect(client, store, service));
      const transport = await negotiate(wire, session);
      if (!lifetime.disposed) lifetime.use(held.move());
      return transport;
    } catch (cause) {
      if (cause instanceof NetworkError) throw cause;
      // That is all that the library says of a keytab that it can't use.
      const isUnusable = keytab && messageOf(cause).startsWith('No credentials cache found');
      const reason = isUnusable
        ? `krbKeytabSecret is no keytab with a key of ${client}`
        : messageOf(cause);
      const message = `failed to log in to ${service.replace(/@$/, '')} with Kerberos: ${reason}`;
      throw new NetworkError(message, NO_KDC.test(message), cause);
    }
  };
}

/** Argo's executor takes any indentation, and skips the lines that name other files. MIT's library does neither. */
function forMit(configuration: string): string {
  const lines = configuration.split('\n').map((line) => line.trim());
  return lines.filter((line) => !/^(include|includedir|module)\s/.test(line)).join('\n');
}

/** With an empty realm, the KDC or the configuration tells which is the service's. */
function serviceAt(principal: string, address: URL): string {
  const name = principal.replace(/(?<=^[^/]+\/)_HOST(?=[@/]|$)/, hostOf(address));
  return name.includes('@') ? name : `${name}@`;
}

async function negotiate(wire: Wire, session: SecurityContext): Promise<Transport> {
  async function exchange(message: Fields): Promise<Message> {
    await wire.send(requestOf(SASL_CALL, message));
    return receiveAnswer(wire);
  }
  const offers = (await exchange({ 2: NEGOTIATE })).messages(4);
  const offer = offers.find((one) => one.text(1) === 'KERBEROS');
  if (!offer) throw new Error("the NameNode doesn't use Kerberos, so give hdfsUser in its place");
  let { token, isComplete } = await session.step();
  let answer = await exchange({ 2: INITIATE, 3: token, 4: offer });
  while (!isComplete) {
    ({ token, isComplete } = await session.step(answer.bytes(3)));
    answer = await exchange({ 2: RESPONSE, 3: token });
  }
  const layers = session.unwrap(answer.bytes(3)).readUInt8();
  const layer = [PRIVACY, INTEGRITY].find((bit) => layers & bit) ?? NO_LAYER;
  const choice = Buffer.from(layer === NO_LAYER ? [layer, 0, 0, 0] : [layer, ...LARGEST_TOKEN]);
  await exchange({ 2: RESPONSE, 3: session.wrap(choice, false) });
  if (layer === NO_LAYER) return wire;
  return {
    send: (bytes) =>
      wire.send(requestOf(SASL_CALL, { 2: WRAP, 3: session.wrap(bytes, layer === PRIVACY) })),
    receive: async () => session.unwrap((await receiveAnswer(wire)).bytes(3)),
  };
}
