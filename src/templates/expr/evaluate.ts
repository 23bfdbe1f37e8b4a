import { messageOf } from '../../base/errors.ts';
import { member, slice } from './access.ts';
import type { Budget, Work } from './budget.ts';
import { sizeOf } from './budget.ts';
import { callMethod } from './methods.ts';
import { isMissingMember, Missing, orMissing, PARTIAL } from './missing.ts';
import { applyBinary, applyUnary } from './operators.ts';
import type { Link, Node } from './syntax.ts';
import { ExprError } from './tokens.ts';
import type { Value } from './values.ts';
import { asArray, asBool } from './values.ts';

type Scope = ReadonlyMap<string, Value>;
type NodeOf<Kind> = Extract<Node, { kind: Kind }>;

export function* evaluate(node: Node, scope: Scope, budget: Budget): Work<Value> {
  try {
    budget.spend(1);
    if (budget.isDueToPause()) yield;
    const earlier = budget.held;
    const value = yield* compute(node, scope, budget);
    if (value === null && node.kind !== 'literal' && scope.has(PARTIAL)) throw new Missing(node);
    return budget.keepOnly(value, earlier);
  } catch (error) {
    if (error instanceof ExprError) throw error;
    const culprit = node.kind === 'call' ? `${node.name}: ` : '';
    throw new ExprError(culprit + messageOf(error), node.place);
  }
}

function* compute(node: Node, scope: Scope, budget: Budget): Work<Value> {
  switch (node.kind) {
    case 'literal':
      return node.value;
    case 'name':
      return scope.get(node.name) ?? null;
    case 'array':
      return budget.made(yield* evaluateAll(node.items, scope, budget));
    case 'map': {
      const map = new Map<Value, Value>();
      for (const [key, value] of node.entries) {
        map.set(yield* evaluate(key, scope, budget), yield* evaluate(value, scope, budget));
      }
      return budget.made(map);
    }
    case 'unary':
      return applyUnary(node.operator, yield* evaluate(node.operand, scope, budget));
    case 'binary': {
      if (scope.has(PARTIAL)) return yield* binaryOfPartial(node, scope, budget);
      const left = yield* evaluate(node.left, scope, budget);
      if (isDecisive(node.operator, left)) return left;
      return applyBinary(node.operator, left, yield* evaluate(node.right, scope, budget), budget);
    }
    case 'if': {
      const isTrue = asBool(yield* evaluate(node.condition, scope, budget));
      return yield* evaluate(isTrue ? node.ifTrue : node.ifFalse, scope, budget);
    }
    case 'let': {
      const found = yield* orMissing(evaluate(node.value, scope, budget));
      const value = found instanceof Missing ? null : found;
      budget.read(scope.size);
      return yield* evaluate(node.body, new Map(scope).set(node.name, value), budget);
    }
    case 'chain': {
      const base = yield* orMissing(evaluate(node.base, scope, budget));
      return base instanceof Missing ? null : yield* follow(base, node.links, scope, budget);
    }
    case 'call':
      return yield* call(node, scope, budget);
  }
}

function* evaluateAll(nodes: Node[], scope: Scope, budget: Budget): Work<Value[]> {
  const values: Value[] = [];
  for (const node of nodes) values.push(yield* evaluate(node, scope, budget));
  return values;
}

/** Whether the left operand is the result, so that the right one is never run. */
function isDecisive(operator: string, left: Value): boolean {
  if (operator === '??') return left !== null;
  if (operator === '&&' || operator === 'and') return !asBool(left);
  return (operator === '||' || operator === 'or') && asBool(left);
}

/** `??` and a comparison with nil test for what is missing. One side of `&&` or `||` may decide alone. */
function* binaryOfPartial(node: NodeOf<'binary'>, scope: Scope, budget: Budget): Work<Value> {
  const { operator } = node;
  const left = yield* orMissing(evaluate(node.left, scope, budget));
  if (!(left instanceof Missing) && isDecisive(operator, left)) return left;
  const right = yield* orMissing(evaluate(node.right, scope, budget));
  if (!(left instanceof Missing || right instanceof Missing)) {
    return applyBinary(operator, left, right, budget);
  }
  if (!(right instanceof Missing) && isDecisive(operator, right)) return right;
  const testsForNil = (operator === '==' || operator === '!=') && (left === null || right === null);
  if (testsForNil) return operator === '==';
  throw left instanceof Missing ? left : right;
}

function* call({ builtin, args }: NodeOf<'call'>, scope: Scope, budget: Budget): Work<Value> {
  if ('apply' in builtin) {
    const values = yield* evaluateAll(args, scope, budget);
    if (builtin.isLookUp && typeof values[0] !== 'string') return builtin.apply(...values);
    budget.read(sizeOf(values));
    return budget.made(builtin.apply(...values));
  }
  const { isTest } = builtin;
  const [list, predicate, last] = args;
  const items = asArray(list && (yield* evaluate(list, scope, budget)));
  const extra = last && (yield* evaluate(last, scope, budget));
  budget.read(scope.size + (predicate ? 0 : items.length));
  const inner = new Map(scope);
  const earlier = budget.held;
  function* step(item: Value, index: number, sum: Value = null): Work<Value> {
    if (predicate === undefined) return item;
    if (sum !== null) budget.keepOnly(sum, earlier);
    inner.set('#', item).set('#index', BigInt(index)).set('#acc', sum);
    if (!isTest || !scope.has(PARTIAL)) return yield* evaluate(predicate, inner, budget);
    // An item that lacks a field doesn't match.
    const result = yield* orMissing(evaluate(predicate, inner, budget));
    return result instanceof Missing ? false : result;
  }
  return budget.made(yield* builtin.iterate(items, step, extra));
}

function* follow(base: Value, links: Link[], scope: Scope, budget: Budget): Work<Value> {
  let value = base;
  for (const link of links) {
    if (value === null && (link.isOptional || scope.has(PARTIAL))) return null;
    if (link.kind === 'member') {
      if (typeof value === 'string') budget.read(value.length);
      const key = yield* evaluate(link.key, scope, budget);
      value = scope.has(PARTIAL) && isMissingMember(value, key) ? null : member(value, key);
    } else if (link.kind === 'method') {
      const args = yield* evaluateAll(link.args, scope, budget);
      budget.read(sizeOf(args));
      value = budget.made(callMethod(value, link.name, args));
    } else {
      const from = link.from && (yield* evaluate(link.from, scope, budget));
      const to = link.to && (yield* evaluate(link.to, scope, budget));
      if (typeof value === 'string') budget.read(sizeOf(value));
      value = budget.made(slice(value, from, to));
    }
  }
  return value;
}
