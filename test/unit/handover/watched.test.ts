import { expect, test } from 'vitest';
import { Watched } from '../../../src/handover/checkpoint/watched.ts';

/** Whether a file counts as a log, after looks that each found it closed and longer. */
function isLogAfter(sizes) {
  let before;
  for (const [look, size] of sizes.entries()) {
    const entry = new Watched('state', 'file', '', { size, modifiedMs: look, changedMs: look });
    if (before) entry.follow(before, true);
    entry.noteOpenness('closed', look, look);
    before = entry;
  }
  return before.isLog;
}

test('a file that a look caught between its opening and its one write is no log', () => {
  expect([isLogAfter([0, 6]), isLogAfter([6, 12]), isLogAfter([0, 6, 12])]).toEqual([
    false,
    true,
    true,
  ]);
});
