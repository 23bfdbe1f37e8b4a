// Hadoop's RPC, version 9. The field numbers are those of RpcHeader.proto and its neighbours.
import { randomBytes } from 'node:crypto';
import type { Fields } from '../../base/protobuf.ts';
import { delimited, encode, Message, splitDelimited } from '../../base/protobuf.ts';
import { NetworkError } from '../../net/network-error.ts';
import type { Connection, Transport } from './connection.ts';
import { frame, Wire } from './connection.ts';

const PROTOCOL = 'org.apache.hadoop.hdfs.protocol.ClientProtocol';
const VERSION = 9;
const PROTOBUF_KIND = 2;
const FATAL = 2;
const CONTEXT_CALL = -3;
export const SASL_CALL = -33;
const CLIENT_ID = randomBytes(16);

/** A NameNode answers a client's number that it has seen before from a cache, on any connection. */
let calls = 0;

/** A NameNode says these while it starts, waits for DataNodes, or is not the active one. */
const TRANSIENT = /^(Standby|ObserverRetryOnActive|Retriable|SafeMode|NotReplicatedYet)Exception$/;

/** A NameNode's refusal. It is a network error so that the one rule for retries covers it. */
export class RemoteError extends NetworkError {
  /** Java's name for it, without the package. */
  readonly exception: string;
  /** The server ends the connection. */
  readonly isFatal: boolean;

  constructor(header: Message) {
    const [className, text] = [header.text(4), header.text(5)];
    const exception = className.slice(className.lastIndexOf('.') + 1);
    // The other lines are Java's stack.
    super(`${exception}: ${text.split('\n')[0]}`, TRANSIENT.test(exception), undefined);
    this.exception = exception;
    this.isFatal = header.number(2) === FATAL;
  }
}

/** Proves who we are, and gives the transport for all that follows. */
export type Authenticate = (wire: Wire, lifetime: DisposableStack) => Promise<Transport>;
export type Call = (method: string, request: Fields) => Promise<Message>;

/** Greets a NameNode, as a user that it is to take on trust or with SASL. Calls go one at a time. */
export async function startRpc(
  connection: Connection,
  login: string | Authenticate,
): Promise<Call> {
  const isSimple = typeof login === 'string';
  const greeting = Buffer.from([...Buffer.from('hrpc'), VERSION, 0, isSimple ? 0 : SASL_CALL]);
  let wire = new Wire(connection);
  if (!isSimple) {
    await wire.send(greeting);
    wire = new Wire(await login(wire, connection.lifetime));
  }
  // All goes in one write: after a refusal a second one would fail, and hide the reason.
  const context = requestOf(CONTEXT_CALL, { 2: isSimple ? { 1: login } : undefined, 3: PROTOCOL });
  const unsent = isSimple ? [greeting, context] : [context];
  return async (method, fields) => {
    const request = requestOf(calls++, { 1: method, 2: PROTOCOL, 3: 1 }, fields);
    await wire.send(Buffer.concat([...unsent.splice(0), request]));
    return receiveAnswer(wire);
  };
}

export function requestOf(callId: number, ...messages: Fields[]): Buffer {
  // The call's number is in protobuf's zigzag form.
  const header = {
    1: PROTOBUF_KIND,
    2: 0,
    3: callId < 0 ? -2 * callId - 1 : 2 * callId,
    4: CLIENT_ID,
  };
  return frame(...[header, ...messages].map(encode).map(delimited));
}

export async function receiveAnswer(wire: Wire): Promise<Message> {
  const [header = new Message(), answer = new Message()] = splitDelimited(await wire.takeFrame());
  if (header.number(2) !== 0) throw new RemoteError(header);
  return answer;
}
