import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Json } from '../base/json.ts';
import { field, numberOf, textOf } from '../base/json.ts';
import { openRequest } from '../net/exchange.ts';
import { networkError, TIMED_OUT } from '../net/network-error.ts';
import type { Api } from './api.ts';
import { ApiError, parseAnswer, refusal } from './api.ts';

export interface WatchEvent {
  isDeleted: boolean;
  object: Json;
}

/** The state of the object, if it exists, and then each change, until the server ends the watch. */
export type Watch = AsyncIterable<WatchEvent> & Disposable;

export interface WatchOptions {
  signal: AbortSignal;
  parse?: (text: string) => unknown;
}

/** Short, because only its end tells a quiet watch from a connection that was dropped. */
const WATCH_SECONDS = 60;
const SILENCE_LIMIT_MS = (WATCH_SECONDS + 15) * 1000;

/** Needs only the verb `watch`. Once this returns, no change is missed. */
export async function watchObject(
  api: Api,
  collection: string,
  name: string,
  { signal, parse }: WatchOptions,
): Promise<Watch> {
  const query = new URLSearchParams({
    watch: 'true',
    fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`,
    timeoutSeconds: String(WATCH_SECONDS),
  });
  const url = new URL(`${api.connection.server}${collection}?${query}`);
  const request = openRequest(url, { ...(await api.requestOptions('GET')), signal });
  request.setTimeout(SILENCE_LIMIT_MS, () => request.destroy(new Error(TIMED_OUT)));
  const failed = (error: unknown): never => {
    throw networkError('GET', url, error);
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request.on('response', resolve).on('error', reject).end();
  }).catch(failed);
  const { statusCode: status = 0, headers } = response;
  if (status !== 200) throw refusal({ status, headers, body: await text(response).catch(failed) });
  // It may break before anybody reads it. The reader learns of that all the same.
  response.on('error', () => {});
  return {
    async *[Symbol.asyncIterator]() {
      for await (const line of linesOf(response, failed)) yield readEvent(parseAnswer(line, parse));
    },
    [Symbol.dispose]: () => void request.destroy(),
  };
}

async function* linesOf(
  response: IncomingMessage,
  failed: (error: unknown) => never,
): AsyncGenerator<string> {
  let rest = '';
  try {
    for await (const chunk of response.setEncoding('utf8')) {
      const lines = String(chunk).split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      yield* lines.filter((line) => line !== '');
    }
  } catch (error) {
    failed(error);
  }
}

function readEvent(event: Json): WatchEvent {
  const type = textOf(field(event, 'type'));
  const object = field(event, 'object');
  if (type !== 'ERROR') return { isDeleted: type === 'DELETED', object };
  const code = numberOf(field(object, 'code'));
  // 410 says that the server has forgotten where the watch was. A new one will do.
  throw new ApiError(code === 410 ? 503 : code, textOf(field(object, 'message')));
}
