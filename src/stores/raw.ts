import type { Driver } from './driver.ts';
import type { RawLocation } from './location-types.ts';

export function openRaw(location: RawLocation): Driver {
  const data = Buffer.from(location.data);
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
