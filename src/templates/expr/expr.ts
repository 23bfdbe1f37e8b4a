// The Expr language (expr-lang.org), interpreted from its syntax tree. docs/expr.md lists what is supported.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Work } from './budget.ts';
import { Budget } from './budget.ts';
import { BUILTINS } from './builtins.ts';
import { evaluate } from './evaluate.ts';
import { Parser } from './parser.ts';
import type { Builtin } from './signature.ts';
import type { Value } from './values.ts';

type Variables = Record<string, Value>;

export interface Options {
  /** Bounds the items that one run holds at once, for a process that has other work to do. */
  budget?: number;
  /** Added to the built-in ones, or in their place. A name may have one dot, as `sprig.trim` has. */
  functions?: Record<string, Builtin>;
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

/** The same, but a run lets the process see to its signals and sockets, and ends when `signal` fires. */
export function compileAsync(
  source: string,
  names: string[],
  options: Options = {},
): (variables: Variables, signal: AbortSignal) => Promise<Value> {
  const start = prepare(source, names, options);
  return async (variables, signal) => {
    for (const work = start(variables); ; await nextTurn()) {
      signal.throwIfAborted();
      const { done, value } = work.next();
      if (done) return value;
    }
  };
}

function prepare(
  source: string,
  names: string[],
  { budget = Infinity, functions = {} }: Options,
): (variables: Variables) => Work<Value> {
  const known = new Map([...BUILTINS, ...Object.entries(functions)]);
  const tree = new Parser(source, [...names, '$env'], known).parse();
  return (variables) => {
    const all = new Map(Object.entries(variables));
    return evaluate(tree, new Map(all).set('$env', all), new Budget(budget));
  };
}
