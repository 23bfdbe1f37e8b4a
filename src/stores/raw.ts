import type { Json } from '../base/json.ts';
import { field, textOf } from '../base/json.ts';
import type { Driver } from './driver.ts';

export function openRaw(json: Json): Driver {
  const data = Buffer.from(textOf(field(json, 'data')));
  const size = data.length;
  const body = {
    async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
      yield data;
    },
    discard: (): void => {},
  };
  return {
    describe: () => 'raw data',
    stat: async (key) => ({ key, size }),
    get: async () => ({ body, start: 0, size, version: undefined }),
    hasRanges: false,
    put: () => Promise.reject(new Error('a raw artifact can only be an input')),
  };
}
