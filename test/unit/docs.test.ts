import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const PAGES = globSync(['*.md', 'docs/*.md']);
const prose = (page) => readFileSync(page, 'utf8').replaceAll(/^```.*?^```/gms, '');
/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.for(PAGES)('each link of %s leads to a file and a heading', (page) => {
  const broken = [...prose(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].filter(
    ([, path, anchor]) => {
      const target = path === '' ? page : join(dirname(page), path);
      return !existsSync(target) || (anchor !== '' && !anchorsOf(target).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README links to every page of the manual', () => {
  const readme = readFileSync('README.md', 'utf8');
  expect(globSync('docs/*.md').filter((page) => !readme.includes(`(${page}`))).toEqual([]);
});
