import type { Builtin } from './signature.ts';
import type { Value } from './values.ts';

/** A node of the syntax tree. `place` is for error messages. */
export type Node = { place: string } & (
  | { kind: 'literal'; value: Value }
  | { kind: 'name'; name: string }
  | { kind: 'array'; items: Node[] }
  | { kind: 'map'; entries: [Node, Node][] }
  | { kind: 'unary'; operator: string; operand: Node }
  | { kind: 'binary'; operator: string; left: Node; right: Node }
  | { kind: 'if'; condition: Node; ifTrue: Node; ifFalse: Node }
  | { kind: 'let'; name: string; value: Node; body: Node }
  | { kind: 'chain'; base: Node; links: Link[] }
  | { kind: 'call'; name: string; builtin: Builtin; args: Node[] }
);

/** What follows a value: `.key`, `[key]`, `[from:to]` or `.Method(args)`. */
export type Link = { isOptional: boolean } & (
  | { kind: 'member'; key: Node }
  | { kind: 'slice'; from: Node | undefined; to: Node | undefined }
  | { kind: 'method'; name: string; args: Node[] }
);

const LEVELS: [number, string][] = [
  [10, 'or ||'],
  [15, 'and &&'],
  [20, '== != < > <= >= in matches contains startsWith endsWith'],
  [25, '..'],
  [30, '+ -'],
  [60, '* / %'],
  [100, '** ^'],
  [500, '??'],
];

/** A higher one binds tighter. */
export const BINARY_PRECEDENCE = new Map(
  LEVELS.flatMap(([level, operators]) =>
    operators.split(' ').map((operator): [string, number] => [operator, level]),
  ),
);
export const UNARY_PRECEDENCE = new Map(Object.entries({ not: 50, '!': 50, '-': 90, '+': 90 }));
export const RIGHT_ASSOCIATIVE = ['**', '^'];
export const NEGATABLE = ['in', 'matches', 'contains', 'startsWith', 'endsWith'];
/** `a < b < c` means `a < b && b < c`. */
export const CHAINING = ['<', '>', '<=', '>='];
export const CONSTANTS = new Map<string, Value>(
  Object.entries({ true: true, false: false, nil: null }),
);
/** The names that a predicate has besides those around it. */
export const PREDICATE_NAMES = ['#', '#index', '#acc'];
