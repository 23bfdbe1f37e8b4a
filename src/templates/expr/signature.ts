import type { Work } from './budget.ts';
import type { Value } from './values.ts';

/** Runs a predicate on an item. Where the predicate was left out, it gives the item. */
export type Step = (item: Value, index: number, sum?: Value) => Work<Value>;

type Apply = (...args: Value[]) => Value;
type Iterate = (items: Value[], step: Step, extra: Value | undefined) => Work<Value>;

/** A built-in function, with the number of arguments that it takes. */
export type Builtin = { least: number; most: number } & (
  { apply: Apply; isLookUp?: boolean } | { iterate: Iterate; isTest?: boolean }
);

export function takes(least: number, most: number, apply: Apply): Builtin {
  return { least, most, apply };
}

/** For a function that takes the same time on an array or a map of any size. */
export function looksUp(count: number, apply: Apply): Builtin {
  return { least: count, most: count, apply, isLookUp: true };
}

/** Marks a function whose predicate gives a bool. */
export function testing(builtin: Builtin): Builtin {
  return { ...builtin, isTest: true };
}

/** For a function whose first two arguments are an array and a predicate. */
export function iterates(least: number, most: number, iterate: Iterate): Builtin {
  return { least, most, iterate };
}
