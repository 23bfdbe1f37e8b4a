// The Expr language (expr-lang.org), interpreted from its syntax tree. docs/expr.md lists what is supported.
import { BUILTINS } from './builtins.ts';
import { evaluate } from './evaluate.ts';
import { Parser } from './parser.ts';
import type { Builtin } from './signature.ts';
import type { Value } from './values.ts';

export type Program = (variables: Record<string, Value>) => Value;

export interface Options {
  /** Bounds the steps of one run and the size of what they handle, for a process that has other work to do. */
  budget?: number;
  /** Added to the built-in ones, or in their place. A name may have one dot, as `sprig.trim` has. */
  functions?: Record<string, Builtin>;
}

/** Throws on bad syntax, and on a variable that is not among `names`. */
export function compile(source: string, names: string[], options: Options | number = {}): Program {
  const { budget = Infinity, functions = {} }: Options =
    typeof options === 'number' ? { budget: options } : options;
  const tree = new Parser(
    source,
    names,
    new Map([...BUILTINS, ...Object.entries(functions)]),
  ).parse();
  return (variables) => evaluate(tree, new Map(Object.entries(variables)), { left: budget });
}
