import { expect, test } from 'vitest';
import { compileCondition } from '../../../src/templates/agent/success-condition.ts';

const ids = Array.from({ length: 55_000 }, (_item, index) => `i${index}`);
const body = JSON.stringify({ want: ids.toReversed(), have: ids });

function judge(condition, http = {}) {
  const meets = compileCondition(condition, { value: http, at: 'http' });
  return meets({ status: 200, body, headers: {} }, new AbortController().signal);
}

test('compares two long lists of a response, and lets other tasks run meanwhile', async () => {
  let hasOtherRun = false;
  setImmediate(() => (hasOtherRun = true));
  expect(await judge('let j = fromJSON(response.body); all(j.want, # in j.have)')).toBe(true);
  expect(hasOtherRun).toBe(true);
});

test('fails a condition that is over its budget, and quotes it', async () => {
  const condition = 'let j = fromJSON(response.body); map(j.want, reverse(j.have)) != nil';
  await expect(judge(condition)).rejects.toThrow(`'${condition}': reverse: memory budget exceeded`);
});

test("compares a request's bytes with a literal", async () => {
  expect(await judge('request.bodyBytes == b"hi"', { bodyFrom: { bytes: 'aGk=' } })).toBe(true);
});
