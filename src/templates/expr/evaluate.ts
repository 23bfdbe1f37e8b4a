import { messageOf } from '../../base/errors.ts';
import { callMethod, member, slice } from './access.ts';
import { applyBinary, applyUnary } from './operators.ts';
import type { Link, Node } from './syntax.ts';
import { ExprError } from './tokens.ts';
import type { Value } from './values.ts';
import { asArray, asBool } from './values.ts';

type Scope = ReadonlyMap<string, Value>;

export interface Budget {
  left: number;
}

/** The nodes whose value is new. */
const MAKING = ['call', 'binary', 'array', 'map'];
/** About what one item of an array takes. */
const CHARACTERS_PER_UNIT = 32;

export function evaluate(node: Node, scope: Scope, budget: Budget): Value {
  try {
    const value = compute(node, scope, budget);
    if (budget.left !== Infinity) charge(budget, MAKING.includes(node.kind) ? value : null);
    return value;
  } catch (error) {
    if (error instanceof ExprError) throw error;
    const culprit = node.kind === 'call' ? `${node.name}: ` : '';
    throw new ExprError(culprit + messageOf(error), node.place);
  }
}

function compute(node: Node, scope: Scope, budget: Budget): Value {
  const of = (child: Node): Value => evaluate(child, scope, budget);
  switch (node.kind) {
    case 'literal':
      return node.value;
    case 'name':
      return scope.get(node.name) ?? null;
    case 'array':
      return node.items.map(of);
    case 'map':
      return new Map(node.entries.map(([key, value]) => [of(key), of(value)]));
    case 'unary':
      return applyUnary(node.operator, of(node.operand));
    case 'binary':
      return applyBinary(node.operator, of(node.left), () => of(node.right));
    case 'if':
      return of(asBool(of(node.condition)) ? node.ifTrue : node.ifFalse);
    case 'let':
      return evaluate(node.body, new Map(scope).set(node.name, of(node.value)), budget);
    case 'chain':
      return follow(of(node.base), node.links, of);
    case 'call': {
      if ('apply' in node.builtin) return node.builtin.apply(...node.args.map(of));
      const [items, predicate, extra] = node.args;
      const inner = new Map(scope);
      const step = (item: Value, index: number, sum: Value = null): Value => {
        if (predicate === undefined) return item;
        inner.set('#', item).set('#index', BigInt(index)).set('#acc', sum);
        return evaluate(predicate, inner, budget);
      };
      return node.builtin.iterate(asArray(items && of(items)), step, extra && of(extra));
    }
  }
}

function follow(base: Value, links: Link[], of: (node: Node) => Value): Value {
  let value = base;
  for (const link of links) {
    if (value === null && link.isOptional) return null;
    if (link.kind === 'member') value = member(value, of(link.key));
    else if (link.kind === 'method') value = callMethod(value, link.name, of(link.key));
    else value = slice(value, link.from && of(link.from), link.to && of(link.to));
  }
  return value;
}

/** A part that is shared counts each time, since it does so when it is printed or compared. */
function charge(budget: Budget, value: Value): void {
  budget.left -= typeof value === 'string' ? 1 + value.length / CHARACTERS_PER_UNIT : 1;
  if (budget.left < 0) throw new Error('memory budget exceeded');
  if (value === null || typeof value !== 'object') return;
  for (const item of value.values()) charge(budget, item);
}
