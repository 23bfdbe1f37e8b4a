// How a DataNode checks a client and protects the transfer: SASL's DIGEST-MD5 (RFC 2831), then perhaps AES.
import { createCipheriv, createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { noteGarbage } from '../../base/garbage.ts';
import type { Fields, Message } from '../../base/protobuf.ts';
import { delimited, encode } from '../../base/protobuf.ts';
import type { Transport, Wire } from './connection.ts';
import { frame, uint32 } from './connection.ts';

/** Hadoop's names for the qualities of protection, and SASL's, from the weakest. */
const QUALITIES = { authentication: 'auth', integrity: 'auth-int', privacy: 'auth-conf' };
const MAGIC = uint32(0xdeadbeef);
const URI = 'hdfs/0';
const COUNT = '00000001';
const AES_CTR = 2;
const MAC_BYTES = 10;
const MESSAGE_TYPE = Buffer.from([0, 1]);

/** A cluster that encrypts all transfers gives out a key. Otherwise the block's token is the secret. */
export interface Secret {
  key: Message | undefined;
  token: Message;
}

/** Takes the strongest protection that the DataNode offers, which must be at least `least`. */
export async function protectTransfer(
  wire: Wire,
  secret: Secret,
  least: string,
): Promise<Transport> {
  async function exchange(message: Fields): Promise<Message> {
    await wire.send(delimited(encode({ 1: 0, ...message })));
    const answer = await wire.takeMessage();
    if (answer.number(1) !== 0)
      throw new Error(`a DataNode refused the handshake: ${answer.text(3)}`);
    return answer;
  }
  await wire.send(MAGIC);
  const challenge = readDirectives((await exchange({ 2: '' })).text(2));
  const { realm = '', nonce = '' } = challenge;
  const qop = chooseQuality(challenge.qop ?? 'auth', least);
  const encrypts = qop === QUALITIES.privacy;
  const [username, password] = credentialsOf(secret);
  const cnonce = randomBytes(18).toString('base64');
  const sessionKey = md5(md5(`${username}:${realm}:${password}`), `:${nonce}:${cnonce}`);
  const proof = (method: string): string => {
    const request = md5(`${method}:${URI}`, qop === 'auth' ? '' : `:${'0'.repeat(32)}`);
    const parts = [sessionKey.toString('hex'), nonce, COUNT, cnonce, qop, request.toString('hex')];
    return md5(parts.join(':')).toString('hex');
  };
  const response = [
    ...Object.entries({ username, realm, nonce, cnonce, 'digest-uri': URI }).map(
      ([name, value]) => `${name}="${value}"`,
    ),
    `charset=utf-8,nc=${COUNT},qop=${qop},response=${proof('AUTHENTICATE')}`,
    ...(encrypts ? ['cipher="rc4"'] : []),
  ];
  const answer = await exchange({
    2: response.join(','),
    4: encrypts ? { 1: AES_CTR } : undefined,
  });
  if (readDirectives(answer.text(2)).rspauth !== proof('')) {
    throw new Error("a DataNode failed to prove that it is one of the cluster's");
  }
  if (qop === 'auth') return wire;
  const { wrap, unwrap } = securityLayer(sessionKey, encrypts);
  if (answer.has(4)) return aesTransport(wire, answer.message(4), unwrap);
  return {
    send: (bytes) => wire.send(frame(...wrap(bytes))),
    receive: async () => unwrap(await wire.takeFrame()),
  };
}

function credentialsOf({ key, token }: Secret): [string, string] {
  const base64 = (message: Message, field: number): string =>
    message.bytes(field).toString('base64');
  if (!key) return [base64(token, 1), base64(token, 2)];
  // The key's number is a signed one to Java.
  return [`${key.number(1) | 0} ${key.text(2)} ${base64(key, 3)}`, base64(key, 4)];
}

function readDirectives(text: string): Record<string, string | undefined> {
  const found = text.matchAll(/([\w-]+)=(?:"([^"]*)"|([^,]*))/g);
  return Object.fromEntries(found.map(([, name, quoted, bare]) => [name, quoted ?? bare]));
}

function chooseQuality(offered: string, least: string): string {
  const all = Object.entries(QUALITIES);
  const enough = all.slice(
    Math.max(
      all.findIndex(([name]) => name === least),
      0,
    ),
  );
  const chosen = enough.findLast(([, qop]) => offered.split(/\s*,\s*/).includes(qop));
  if (chosen) return chosen[1];
  throw new Error(`dataTransferProtection is ${least}, but a DataNode offers only ${offered}`);
}

function securityLayer(
  sessionKey: Buffer,
  encrypts: boolean,
): { wrap: (bytes: Buffer) => Buffer[]; unwrap: (wrapped: Buffer) => Buffer } {
  function direction(way: string): { sign: (bytes: Buffer) => [Buffer, Buffer]; crypt: Crypt } {
    const signing = md5(sessionKey, `Digest session key to ${way} signing key magic constant`);
    const sealing = md5(sessionKey, `Digest H(A1) to ${way} sealing key magic constant`);
    let count = 0;
    return {
      crypt: encrypts ? rc4(sealing) : (bytes) => bytes,
      sign(bytes) {
        const number = uint32(count++);
        const mac = createHmac('md5', signing).update(number).update(bytes).digest();
        return [mac.subarray(0, MAC_BYTES), Buffer.concat([MESSAGE_TYPE, number])];
      },
    };
  }
  const [outward, inward] = [direction('client-to-server'), direction('server-to-client')];
  return {
    wrap(bytes) {
      const [mac, trailer] = outward.sign(bytes);
      return [outward.crypt(bytes), outward.crypt(mac), trailer];
    },
    unwrap(wrapped) {
      const signed = inward.crypt(wrapped.subarray(0, -MESSAGE_TYPE.length - 4));
      const [bytes, given] = [signed.subarray(0, -MAC_BYTES), signed.subarray(-MAC_BYTES)];
      if (given.length === MAC_BYTES && timingSafeEqual(given, inward.sign(bytes)[0])) return bytes;
      throw new Error("a DataNode's message doesn't match its signature");
    },
  };
}

/** `option` names the keys as the DataNode sees them: we write with its "in" key. */
function aesTransport(wire: Wire, option: Message, unwrap: (wrapped: Buffer) => Buffer): Transport {
  const cipherOf = (keyField: number): Crypt => {
    const key = unwrap(option.bytes(keyField));
    const cipher = createCipheriv(`aes-${key.length * 8}-ctr`, key, option.bytes(keyField + 1));
    return (bytes) => {
      noteGarbage(bytes.length);
      return cipher.update(bytes);
    };
  };
  const [outward, inward] = [cipherOf(2), cipherOf(4)];
  return {
    send: (bytes) => wire.send(outward(bytes)),
    receive: async () => inward(await wire.receive()),
  };
}

type Crypt = (bytes: Buffer) => Buffer;

/** Node's OpenSSL no longer has it. */
function rc4(key: Buffer): Crypt {
  const state = Uint8Array.from({ length: 256 }, (_value, index) => index);
  let [i, j] = [0, 0];
  /** Swaps two entries, and gives their sum. */
  function stir(extra: number): number {
    const a = state[i] ?? 0;
    j = (j + a + extra) & 255;
    const b = state[j] ?? 0;
    state[i] = b;
    state[j] = a;
    return (a + b) & 255;
  }
  for (; i < 256; i++) stir(key[i % key.length] ?? 0);
  [i, j] = [0, 0];
  return (bytes) => {
    noteGarbage(bytes.length);
    const result = Buffer.allocUnsafe(bytes.length);
    for (let at = 0; at < bytes.length; at++) {
      i = (i + 1) & 255;
      result[at] = (bytes[at] ?? 0) ^ (state[stir(0)] ?? 0);
    }
    return result;
  };
}

function md5(...parts: (string | Buffer)[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash('md5')).digest();
}
