// Answers the questions on stdin, a line each.
import { readFileSync } from 'node:fs';
import { field, itemsOf, parseJson, textOf } from '../../../src/base/json.ts';
import { linuxFiles } from '../../../src/osspecific/linux/files.ts';
import { answer } from './answers.ts';

for (const question of itemsOf(parseJson('stdin', readFileSync(0, 'utf8')))) {
  const first = itemsOf(field(question, 'first')).map(textOf);
  const second = itemsOf(field(question, 'second')).map(textOf);
  console.log(JSON.stringify(answer(textOf(field(question, 'kind')), first, second, linuxFiles)));
}
