import { expect, test } from 'vitest';
import { trimmedNode } from '../../../scripts/build/runtime.ts';
import { run } from '../../support/process.ts';

/** All that the executor asks of ICU. */
const QUESTIONS = `
  const seasons = [Date.UTC(1990, 0, 15), Date.UTC(2030, 6, 15)];
  const names = (locale, timeZoneName, zones) => zones.flatMap((timeZone) => {
    const format = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName });
    return seasons.map((ms) => format.format(ms));
  });
  const cities = ['Europe/Berlin', 'America/Chicago', 'Australia/Perth', 'Asia/Kolkata', 'Asia/Tokyo'];
  console.log(JSON.stringify([
    names('en-US', 'longOffset', Intl.supportedValuesOf('timeZone')),
    ['en-US', 'en-GB', 'en-AU', 'en-IN', 'ja-JP'].map((locale) => names(locale, 'short', cities)),
    ['utf-8', 'utf-16le', 'utf-16be', 'latin1'].map((name) => new TextDecoder(name).decode(Buffer.from('żółw'))),
    ['Ǆßİé'.toUpperCase(), 'Ǆßİé'.toLowerCase(), 'é①'.normalize('NFKD'), /^\\p{Script=Han}$/u.test('漢')],
    [new URL('https://bücher.example/').host, ['b', 'Ä', 'a'].sort((a, b) => a.localeCompare(b))],
  ], null, 1));`;

test.for(['C', 'de_DE.UTF-8'])(
  'the trimmed Node knows time zones and Unicode as the whole one does, in the locale %s',
  async (LC_ALL, t) => {
    const ask = (node) => run(t, [node, '-e', QUESTIONS], { env: { LC_ALL } });
    const trimmed = await ask(trimmedNode({ os: 'linux', arch: process.arch }));
    expect(trimmed.stdout).toContain('JST');
    expect(trimmed.stdout).toBe((await ask(process.execPath)).stdout);
  },
);
