import type { Json } from '../base/json.ts';
import { field, numberOf, textOf } from '../base/json.ts';
import type { Api } from './api.ts';
import { ApiError, parseAnswer } from './api.ts';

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
const LIMIT_MS = (WATCH_SECONDS + 15) * 1000;

/** Needs only the verb `watch`. Once this returns, no change is missed. */
export function watchObject(
  api: Api,
  collection: string,
  name: string,
  options: WatchOptions,
): Promise<Watch> {
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  return watchCollection(api, collection, { fieldSelector }, options);
}

export async function watchCollection(
  api: Api,
  collection: string,
  selectors: Record<string, string>,
  { signal, parse }: WatchOptions,
): Promise<Watch> {
  const query = new URLSearchParams({
    watch: 'true',
    ...selectors,
    timeoutSeconds: String(WATCH_SECONDS),
  });
  const reply = await api.open('GET', `${collection}?${query}`, { signal, limitMs: LIMIT_MS });
  return {
    async *[Symbol.asyncIterator]() {
      for await (const line of linesOf(reply)) yield readEvent(parseAnswer(line, parse));
    },
    [Symbol.dispose]: reply.discard,
  };
}

async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = '';
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines.filter((line) => line !== '');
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
