// For variables that are not complete yet, such as an object whose status is still being written.
import type { Work } from './budget.ts';
import type { Node } from './syntax.ts';
import { ExprError } from './tokens.ts';
import type { Value } from './values.ts';
import { asIndex, isNumeric } from './values.ts';

/** A scope that has this name treats nil as not known yet. No expression can spell it. */
export const PARTIAL = ' partial';

export class Missing extends ExprError {
  constructor(node: Node) {
    super(`${pathOf(node)} is missing`, node.place);
  }
}

export function* orMissing(work: Work<Value>): Work<Value | Missing> {
  try {
    return yield* work;
  } catch (error) {
    if (error instanceof Missing) return error;
    throw error;
  }
}

/** A list may still grow. */
export function isMissingMember(base: Value, key: Value): boolean {
  return Array.isArray(base) && isNumeric(key) && base.at(asIndex(key)) === undefined;
}

function pathOf(node: Node): string {
  if (node.kind === 'name') return node.name;
  if (node.kind === 'call') return `${node.name}(...)`;
  if (node.kind !== 'chain') return 'a value';
  const keys = node.links.map((link) =>
    link.kind === 'member' && link.key.kind === 'literal' ? `.${String(link.key.value)}` : '[...]',
  );
  return pathOf(node.base) + keys.join('');
}
