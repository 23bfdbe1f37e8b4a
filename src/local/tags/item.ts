import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, parseJson, scalarTextOf } from '../../base/json.ts';
import { fromJson, toJson } from '../../templates/expr/format.ts';
import type { Value } from '../../templates/expr/values.ts';
import type { Scope } from './scope.ts';

export function isLoop(task: Json): boolean {
  return ['withItems', 'withParam', 'withSequence'].some((key) => isPresent(field(task, key)));
}

/** The text of `{{item}}` in the first round of a task's loop. */
export function firstItem(task: Json, scope: Scope): string {
  const sequence = field(task, 'withSequence');
  if (isPresent(sequence)) {
    const start = scope.fill(scalarTextOf(field(sequence, 'start'))) || '0';
    return (textAt(sequence, 'format') || '%d').replace(
      /%(0?)(\d{0,3})([dxX])/,
      (_verb, zero, width, kind) => {
        const digits = Number(start).toString(kind === 'd' ? 10 : 16);
        return (kind === 'X' ? digits.toUpperCase() : digits).padStart(Number(width), zero || ' ');
      },
    );
  }
  const list = isPresent(field(task, 'withItems'))
    ? scope.fillAll(field(task, 'withItems'))
    : parseJson(field(task, 'withParam').at, scope.fill(textAt(task, 'withParam')));
  const [first] = itemsOf(list);
  if (first === undefined)
    throw new Error(`${list.at} is empty: give an item with --set item=VALUE`);
  return itemText(fromJson(JSON.stringify(first.value)));
}

/** `item.KEY` for each key of an item that is a JSON object. */
export function itemFields(item: string): [string, string][] {
  try {
    const value = fromJson(item);
    if (!(value instanceof Map)) return [];
    return [...value].map(([key, each]) => [`item.${String(key)}`, itemText(each)]);
  } catch {
    return [];
  }
}

function itemText(value: Value): string {
  return typeof value === 'string' ? value : toJson(value);
}
