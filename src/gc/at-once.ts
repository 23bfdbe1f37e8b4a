/** Takes items only as there is room. After a failure it takes no more, and throws that. */
export async function forEachAtOnce<T>(
  items: Iterable<T> | AsyncIterable<T>,
  most: number,
  action: (item: T) => Promise<void>,
): Promise<void> {
  const queue = (async function* (): AsyncGenerator<T> {
    yield* items;
  })();
  // A worker that throws closes the queue for all.
  const work = async (): Promise<void> => {
    for await (const item of queue) await action(item);
  };
  const results = await Promise.allSettled(Array.from({ length: most }, work));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
