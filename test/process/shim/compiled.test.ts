// scriptc differs from Node in silence. So the same seeded inputs go through the code that each makes.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { buildLikeShim } from '../../../scripts/build/shim.ts';
import { OWN_ARCH, PROJECT } from '../../../scripts/build/tools.ts';
import { escapedForms } from '../../../src/emissary/mask/escapes.ts';
import { nodeFiles } from '../../../src/osspecific/node-files.ts';
import { decodeTree } from '../../../src/tree/decoder.ts';
import { bytesOf } from '../../../src/tree/item.ts';
import { bytesFrom } from '../../support/archives.ts';
import { answer } from '../../support/compiled/answers.ts';
import { scratchFolder, seeded } from '../../support/process.ts';
import { randomTree } from '../../support/trees.ts';

let program;
beforeAll(() => {
  program = buildLikeShim('answers', join(PROJECT, 'test/support/compiled/main.ts'), OWN_ARCH);
});

function askCompiled(questions) {
  const output = execFileSync(program, { input: JSON.stringify(questions), maxBuffer: 2 ** 26 });
  return String(output)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const askNode = ({ kind, first, second = [] }) => answer(kind, first, second, nodeFiles);

/** Gives the answers, which both have given. */
function askBoth(questions) {
  const compiled = askCompiled(questions);
  questions.forEach((each, at) => expect(compiled[at], JSON.stringify(each)).toBe(askNode(each)));
  return compiled;
}

function chance(seed) {
  const { below, pick } = seeded(seed);
  const many = (length, make) => Array.from({ length }, make);
  const text = (parts, most) => many(1 + below(most), () => pick(parts)).join('');
  return { below, pick, many, text };
}

test('the masker shows the same, of any secret and however the output is cut', () => {
  const { below, pick, many, text } = chance(1);
  const parts = [...'ab1 \n\t\'"\\&<%+/$é日😀\u2028\x7f', 'Zq9', 'password'];
  const question = (count, most) => {
    const secrets = many(count, () =>
      below(8) > 0 ? Buffer.from(text(parts, most)) : Buffer.from(many(12, () => below(256))),
    );
    const forms = secrets.flatMap((each) => [
      each,
      each.toString('base64'),
      pick(escapedForms(each)),
    ]);
    const log = Buffer.concat(
      forms.flatMap((form) => [form, text(parts, 4)].map((each) => Buffer.from(each))),
    );
    const writes = [];
    for (let at = 0; at < log.length;) writes.push(log.toString('hex', at, (at += below(most))));
    return { kind: 'mask', first: secrets.map((each) => each.toString('hex')), second: writes };
  };
  // The last has more than the automaton has room for.
  const answers = askBoth([...many(300, () => question(1 + below(3), 20)), question(100, 300)]);
  expect(answers.filter((each) => each.includes('2a2a2a')).length).toBeGreaterThan(250);
});

test('lists of globs are read the same, and refused in the same words', () => {
  const { many, text } = chance(2);
  const parts = [
    ...'ab*/,,{}[]"\' \n;é😀\u00a0\uFEFF',
    '*.csv',
    '- ',
    '{a,b}',
    '**/',
    '..',
    '\r\n',
  ];
  const answers = askBoth(many(3000, () => ({ kind: 'list', first: [text(parts, 7)] })));
  const refused = answers.filter((each) => each.startsWith('refused')).length;
  expect(Math.min(refused, answers.length - refused)).toBeGreaterThan(500);
});

test('globs select the same names', () => {
  const { below, many, text } = chance(3);
  const glob = () => text([...'ab*?/é😀', '**/', '[a-b]', '[!a]', '[à-ÿ]'], 4);
  const name = () => text([...'abc/é😀'], 5);
  const answers = askBoth(
    many(1000, () => ({ kind: 'judge', first: many(10, name), second: many(below(3), glob) })),
  );
  expect(new Set(answers.join(' ').split(' '))).toEqual(new Set(['yes', 'no', 'inside']));
});

/** Where frames break depends on the clock, as does the survey's time. So the rest is compared. */
async function itemsIn(file) {
  await using tree = await decodeTree(bytesOf(readFileSync(file)));
  const seen = [tree.survey.entries, tree.survey.bytes];
  for await (const { content, ...entry } of tree.items((...notice) => seen.push(notice))) {
    seen.push({ ...entry, content: hash('md5', await bytesFrom(content)) });
  }
  return seen;
}

test.for([
  [1, []],
  [2, []],
  [3, ['**/*[0-4]', '**/é*', 'unmatched']],
  [4, ['**', '**/*1']],
])(
  'the encoder gives the same for the tree of seed %i, with the globs %j',
  async ([seed, second], t) => {
    const [root, ofCompiled, ofNode] = ['root', 'a', 'b'].map((name) =>
      join(scratchFolder(t), name),
    );
    randomTree(root, seed);
    askCompiled([{ kind: 'encode', first: [root, ofCompiled], second }]);
    askNode({ kind: 'encode', first: [root, ofNode], second });
    const items = await itemsIn(ofNode);
    expect(items.length).toBeGreaterThan(10);
    expect(await itemsIn(ofCompiled)).toEqual(items);
  },
);
