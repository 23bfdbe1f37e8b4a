import { COLLECTION_FUNCTIONS } from './collections.ts';
import { NUMBER_FUNCTIONS } from './numbers.ts';
import { PREDICATE_FUNCTIONS } from './predicates.ts';
import type { Builtin } from './signature.ts';
import { TEXT_FUNCTIONS } from './text.ts';
import { TIME_FUNCTIONS } from './time/functions.ts';

export const BUILTINS = new Map(
  Object.entries<Builtin>({
    ...PREDICATE_FUNCTIONS,
    ...COLLECTION_FUNCTIONS,
    ...TEXT_FUNCTIONS,
    ...NUMBER_FUNCTIONS,
    ...TIME_FUNCTIONS,
  }),
);
