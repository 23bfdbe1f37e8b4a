import { expect, test } from 'vitest';
import { beat } from '../../../src/channel/heartbeat.ts';
import { announceStart, publishExit } from '../../../src/channel/life.ts';
import { requestSignal } from '../../../src/osspecific/signal-requests.ts';
import { SIGINT, SIGKILL, SIGTERM } from '../../../src/osspecific/signals.ts';
import { clockedInbox } from '../../support/clocked-emissary.ts';

/** What the command gets until `endAt`, each as `[time, signal]`. */
function signalsUntil(inbox, endAt) {
  const signals = [];
  while (inbox.now() < endAt) {
    for (const signal of inbox.next([], [], endAt - inbox.now()))
      signals.push([inbox.now(), signal]);
  }
  return signals;
}

test('the first SIGTERM starts the grace period, and later ones are dropped', (t) => {
  const { inbox, at } = clockedInbox(t);
  for (const time of [1000, 2000, 20_000]) at(time, () => SIGTERM);
  expect(signalsUntil(inbox, 60_000)).toEqual([
    [1000, SIGTERM],
    [31_000, SIGKILL],
  ]);
});

test('a spared command gets SIGTERM for a kill, and all the time that it needs', (t) => {
  const { inbox, at } = clockedInbox(t);
  inbox.spareCommand();
  at(1000, () => SIGKILL);
  expect(signalsUntil(inbox, 120_000)).toEqual([[1000, SIGTERM]]);
});

test('a request is found within half a second, with no watch', (t) => {
  const { inbox, paths, at } = clockedInbox(t);
  at(1100, () => void requestSignal(paths, 'main', SIGTERM));
  expect(signalsUntil(inbox, 5000)).toEqual([[1500, SIGTERM]]);
});

test('a sidecar is stopped when the main container has ended', (t) => {
  const { inbox, paths, at } = clockedInbox(t, 'side');
  announceStart(paths, 'main', { hold() {} }, () => 0);
  inbox.stopAfter(['main']);
  at(4200, () => publishExit(paths, 'main', 0));
  expect([signalsUntil(inbox, 5000), inbox.hasOutlivedMains]).toEqual([[[4500, SIGTERM]], true]);
});

test('a SIGINT counts as a stop for one grace period', (t) => {
  const { inbox, at } = clockedInbox(t);
  at(1000, () => SIGINT);
  const isStoppingAt = (time) => (signalsUntil(inbox, time), inbox.mayBeStopping());
  expect([500, 30_000, 32_000].map(isStoppingAt)).toEqual([false, true, false]);
});

test('a postponed signal comes once wait has been silent for a minute', (t) => {
  const { inbox, paths, at } = clockedInbox(t);
  inbox.postponeEnding(() => inbox.heartbeat.isGone());
  at(1000, () => SIGTERM);
  at(50_000, () => beat(paths, 1));
  expect(signalsUntil(inbox, 120_000)).toEqual([[110_000, SIGTERM]]);
});
