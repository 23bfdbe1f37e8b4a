import { describe, expect, test } from 'vitest';
import { Mask, masked, Patterns } from '../../../src/emissary/mask.ts';
import { formsOf } from '../../../src/emissary/secret-forms.ts';
import { seeded } from '../../support/process.ts';

const patternsOf = (...secrets) => new Patterns(secrets.map((each) => Buffer.from(each)));
const hide = (secret, text) => masked(new Patterns(formsOf(Buffer.from(secret))), text);
const base64 = (text, kind = 'base64') => Buffer.from(text).toString(kind);

/** Stars for each run of characters that some secret covers. */
function slowlyMasked(secrets, text) {
  const characters = [...text];
  for (const secret of secrets) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
      characters.fill('*', at, at + secret.length);
    }
  }
  return characters.join('').replaceAll(/\*+/g, '***');
}

test('masks the same however the output is cut, and where secrets overlap', () => {
  for (let seed = 1; seed <= 500; seed++) {
    const { below, pick } = seeded(seed);
    const word = (length) => Array.from({ length }, () => pick([...'abc'])).join('');
    const secrets = Array.from({ length: 1 + below(4) }, () => word(4 + below(6)));
    const text = Array.from({ length: 12 }, () => pick([word(below(5)), pick(secrets)])).join('');
    const mask = new Mask(patternsOf(...secrets));
    let shown = '';
    for (let at = 0; at < text.length;) {
      const piece = Buffer.from(text.slice(at, (at += 1 + below(9))));
      shown += mask.push(piece);
      // The relay reuses its buffer.
      piece.fill('!');
    }
    expect(shown + mask.finish(), `seed ${seed}`).toBe(slowlyMasked(secrets, text));
  }
});

test('when output pauses, gives up at most three bytes of a secret, and masks the rest', () => {
  const mask = new Mask(patternsOf('hunter2hunter'));
  const typed = [...'say hunter2hunter.'].map(
    (each) => `${mask.push(Buffer.from(each))}${mask.canRelease() ? mask.release() : ''}`,
  );
  expect(typed.join('')).toBe('say hun***.');
});

describe('a secret is masked', () => {
  const secret = 'p@ss w/rd?"(é)~~~';

  test.for([
    ['as it is', secret],
    ['in base64', base64(secret)],
    ['in base64, after echo', base64(`${secret}\n`)],
    ['in a URL', encodeURIComponent(secret)],
    ["as Python's quote has it", 'p%40ss%20w/rd%3F%22%28%C3%A9%29~~~'],
    ["as Go's QueryEscape has it", 'p%40ss+w%2Frd%3F%22%28%C3%A9%29~~~'],
    ['in JSON', JSON.stringify(secret).slice(1, -1)],
  ])('%s', ([, form]) => expect(hide(secret, `<${form}>`)).toBe('<***>'));

  test.for(['a:', 'ab:', 'abc:'])('within the base64 of a longer text, after %s', (user) => {
    for (const kind of ['base64', 'base64url']) {
      expect(hide(secret, base64(`${user}${secret}!`, kind))).toMatch(/^\S{3,6}\*\*\*\S{0,4}$/);
    }
  });

  test.for(['%\n', '%\r\n', '\uFEFF%\r\n', '  %  '])('when it was saved as %j', (form) => {
    expect(hide(form.replace('%', secret), `<${secret}>`)).toBe('<***>');
  });

  test('line by line, if it has several', () => {
    const file = '{\n  "key": "0123456789"\n}\n';
    expect(hide(file, `> {\r\n>   "key": "0123456789"\r\n> }`)).toBe('> {\r\n>   ***\r\n> }');
  });

  test('if it is long, also in base64 with line breaks', () => {
    const { below } = seeded(1);
    const long = Array.from({ length: 3000 }, () => below(36).toString(36)).join('');
    expect(hide(long, `<${long}>`)).toBe('<***>');
    expect(hide(long, base64(long).replaceAll(/.{76}/g, '$&\n'))).toMatch(/^(\*\*\*\n?)+$/);
  });

  test('unless it is shorter than four bytes', () => {
    expect(formsOf(Buffer.from('yes\n'))).toEqual([]);
  });
});
