// The Expr language (expr-lang.org), interpreted from its syntax tree. docs/expr.md lists what is supported.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Work } from './budget.ts';
import { Budget } from './budget.ts';
import { BUILTINS } from './builtins.ts';
import { evaluate } from './evaluate.ts';
import { PARTIAL } from './missing.ts';
import { Parser } from './parser.ts';
import type { Builtin } from './signature.ts';
import type { Value } from './values.ts';

type Variables = Record<string, Value>;

export interface Options {
  /** Bounds the items that one run holds at once, for a process that has other work to do. */
  budget?: number;
  /** Added to the built-in ones, or in their place. A name may have one dot, as `sprig.trim` has. */
  functions?: Record<string, Builtin>;
  /** The variables may not be complete yet. A run whose result needs what they lack throws `Missing`. */
  isPartial?: boolean;
}

/** Throws on bad syntax, and on a variable that is not among `names`. */
export function compile(
  source: string,
  names: string[],
  options: Options = {},
): (variables: Variables) => Value {
  const start = prepare(source, names, options);
  return (variables) => {
    for (const work = start(variables); ;) {
      const { done, value } = work.next();
      if (done) return value;
    }
  };
}

/** The same, but a run lets the process see to its signals and sockets, and ends when `signal` fires. It may have a budget of its own. */
export function compileAsync(
  source: string,
  names: string[],
  options: Options = {},
): (variables: Variables, signal: AbortSignal, budget?: number) => Promise<Value> {
  const start = prepare(source, names, options);
  return async (variables, signal, budget) => {
    for (const work = start(variables, budget); ; await nextTurn()) {
      signal.throwIfAborted();
      const { done, value } = work.next();
      if (done) return value;
    }
  };
}

function prepare(
  source: string,
  names: string[],
  { budget: usual = Infinity, functions = {}, isPartial = false }: Options,
): (variables: Variables, budget?: number) => Work<Value> {
  const known = new Map([...BUILTINS, ...Object.entries(functions)]);
  const tree = new Parser(source, [...names, '$env'], known).parse();
  return (variables, budget = usual) => {
    const all = new Map(Object.entries(variables));
    const scope = new Map(all).set('$env', all);
    return evaluate(tree, isPartial ? scope.set(PARTIAL, true) : scope, new Budget(budget));
  };
}
