import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { patternsOf as formsOf } from '../../../src/emissary/mask/forms.ts';
import { Mask, masked } from '../../../src/emissary/mask/mask.ts';
import { Patterns } from '../../../src/emissary/mask/patterns.ts';
import { Pieces } from '../../../src/emissary/mask/pieces.ts';
import { seeded } from '../../support/process.ts';

function patternsOf(...secrets) {
  const pieces = new Pieces();
  for (const secret of secrets) pieces.add(Buffer.from(secret));
  return new Patterns(pieces);
}
const hide = (secret, text) => masked(formsOf([Buffer.from(secret)]), text);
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

test('masks the same with more secrets than the automaton has room for', () => {
  const { below, pick } = seeded(1);
  const word = (length) => Array.from({ length }, () => pick([...'abcd'])).join('');
  const secrets = Array.from({ length: 3000 }, () => word(8 + below(25)));
  const text = secrets.map((each) => pick([each, each.slice(0, -1)]) + word(below(9))).join('');
  expect(masked(patternsOf(...secrets), text)).toBe(slowlyMasked(secrets, text));
});

test("a line's end isn't held back, even if a secret of several lines could go on from it", () => {
  const mask = new Mask(patternsOf('k\nrest of it'));
  expect(`${mask.push(Buffer.from('ok\n'))}|${mask.push(Buffer.from('rest of it'))}`).toBe(
    'ok\n|***',
  );
});

test('a long secret that comes slowly gives up no more than a short one', () => {
  const secret = Array.from({ length: 40 }, (_, at) => `${at}.`).join('');
  const mask = new Mask(patternsOf(secret));
  const typed = [...secret].map(
    (each) => `${mask.push(Buffer.from(each))}${mask.canRelease() ? mask.release() : ''}`,
  );
  expect(typed.join('') + mask.finish()).toBe('0.1***');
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

  test.for([
    ['set -x in bash', 'exec 2>&1; set -x; : "$S"'],
    ['set -x without a locale', 'exec 2>&1; LC_ALL=C; set -x; : "$S"'],
    ['printf %q', 'printf %q "$S"'],
    ['declare -p', 'declare -p S'],
  ])('as %s writes it', ([, script]) => {
    for (const S of [`x7'z"&$w\\ <q>`, "'x7''z'", "zé'x7w"]) {
      const shown = hide(
        S,
        execFileSync('bash', ['--norc', '-c', script], { env: { S, LANG: 'C.UTF-8' } }),
      );
      expect(shown, S).toMatch(/^(\+ : |declare -x S=)?[$'"]*\*\*\*['"]*\n?$/);
    }
  });

  test.for([
    ['BusyBox', `a&b'"'"'c<é>/"d`],
    ["Go's JSON", `a\\u0026b'c\\u003cé\\u003e/\\"d`],
    ["Python's JSON", `a&b'c<\\u00e9>/\\"d`],
    ["PHP's JSON", `a&b'c<\\u00e9>\\/\\"d`],
    [".NET's JSON", 'a\\u0026b\\u0027c\\u003C\\u00E9\\u003E/\\u0022d'],
    ['JSON in JSON', `a&b'c<é>/\\\\\\"d`],
    ["Python's repr", `a&b\\'c<é>/"d`],
    ["Python's bytes", `a&b\\'c<\\xc3\\xa9>/"d`],
    ['YAML', `a&b''c<é>/"d`],
    ['HTML', 'a&amp;b&#x27;c&lt;é&gt;/&quot;d'],
  ])('as %s writes it', ([, form]) => expect(hide(`a&b'c<é>/"d`, `(${form})`)).toBe('(***)'));

  test('in its long runs, under any other escaping', () => {
    expect(hide('Tr0ub4dor&3#horsebattery', 'Tr0ub4dor^&3^#horsebattery')).toBe('***^&3^#***');
  });

  test("but not in the words of a file's keys", () => {
    expect(hide('username: me\npassword: s3cretpw\n', 'bad password s3cretpw')).toBe(
      'bad password ***',
    );
  });

  test('if it is large, in base64 with its last line', () => {
    const { below } = seeded(2);
    const large = Array.from({ length: 30_011 }, () => below(36).toString(36)).join('');
    for (const form of [large, `${large}\n`, `${large}\r\n`]) {
      expect(hide(`${large}\r\n`, base64(form))).toBe('***');
      for (const width of [64, 76]) {
        const lines = base64(form).match(new RegExp(`.{1,${width}}`, 'g'));
        expect(hide(`${large}\r\n`, lines.join('\n'))).toMatch(/^(\*\*\*\n?)+$/);
      }
    }
  });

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
    expect(formsOf([Buffer.from('yes\n')])).toBeUndefined();
  });
});
