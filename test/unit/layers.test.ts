import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** A folder imports only from those after it. docs/architecture.md says what each is for. */
const LAYERS = [
  ['cli', 'shim'],
  ['local', 'supervisor'],
  ['init', 'emissary', 'wait', 'kill', 'templates', 'gc', 'control'],
  ['artifacts'],
  ['handover'],
  ['taskresult'],
  ['stores'],
  ['archive'],
  ['tree'],
  ['channel'],
  ['kube', 'tracing'],
  ['net'],
  ['osspecific'],
  ['pod'],
  ['base'],
];

const SOURCE = join(import.meta.dirname, '../../src');
/** Imports of types and `import()` count too. */
const imports = new Map(
  readdirSync(SOURCE, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => {
      const found = readFileSync(join(SOURCE, file), 'utf8').matchAll(
        /(?:from |import ?\(?\s*)'(\.[^']+)'/g,
      );
      return [file, [...found].map(([, path]) => join(dirname(file), path))];
    }),
);
const folderOf = (file) => file.split('/')[0];
const layerOf = (file) => LAYERS.findIndex((layer) => layer.includes(folderOf(file)));

test('each folder of src/ has a layer', () => {
  expect(readdirSync(SOURCE).sort()).toEqual(LAYERS.flat().sort());
});

test('a file imports only from its own folder and from lower layers', () => {
  const edges = [...imports].flatMap(([file, targets]) => targets.map((target) => [file, target]));
  expect(edges).toContainEqual(['wait/wait.ts', 'wait/outputs/uploads.ts']);
  const upwards = edges.filter(
    ([file, target]) => folderOf(file) !== folderOf(target) && layerOf(target) <= layerOf(file),
  );
  expect(upwards.map((edge) => edge.join(' → '))).toEqual([]);
});

test('no files import each other in a circle', () => {
  const done = new Set();
  const circles = [];
  const visit = (file, trail) => {
    if (trail.includes(file)) circles.push([...trail.slice(trail.indexOf(file)), file].join(' → '));
    if (trail.includes(file) || done.has(file)) return;
    for (const target of imports.get(file) ?? []) visit(target, [...trail, file]);
    done.add(file);
  };
  for (const file of imports.keys()) visit(file, []);
  expect(circles).toEqual([]);
});

test('docs/architecture.md names only files that exist', () => {
  const page = readFileSync(join(SOURCE, '../docs/architecture.md'), 'utf8');
  const named = [...page.matchAll(/`(?!test\/)([\w/-]+\.ts)`/g)].map(([, file]) => file);
  expect(named).toContain('wait/wait.ts');
  expect(named.filter((file) => !imports.has(file))).toEqual([]);
});
