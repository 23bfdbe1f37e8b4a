import { METHOD_NAMES } from './methods.ts';
import type { Builtin } from './signature.ts';
import type { Link, Node } from './syntax.ts';
import {
  BINARY_PRECEDENCE,
  CHAINING,
  CONSTANTS,
  NEGATABLE,
  PREDICATE_NAMES,
  RIGHT_ASSOCIATIVE,
  UNARY_PRECEDENCE,
} from './syntax.ts';
import type { Token } from './tokens.ts';
import { ExprError, Tokens, unexpected } from './tokens.ts';
import { areEqual } from './values.ts';

/** Makes the syntax tree, and checks every name on the way. */
export class Parser {
  private readonly tokens: Tokens;
  private readonly functions: ReadonlyMap<string, Builtin>;
  private names: string[];

  constructor(source: string, names: string[], functions: ReadonlyMap<string, Builtin>) {
    this.functions = functions;
    this.tokens = new Tokens(source);
    this.names = names;
  }

  parse(): Node {
    const tree = this.sequence();
    this.tokens.expect('');
    return tree;
  }

  /** `a; b` gives `b`. */
  private sequence(): Node {
    const value = this.expression();
    if (!this.tokens.accept(';') || this.tokens.current.kind === 'end') return value;
    return { kind: 'let', name: '', value, body: this.sequence(), place: value.place };
  }

  private expression(): Node {
    const { tokens } = this;
    if (tokens.accept('let')) return this.declaration();
    if (tokens.accept('if')) return this.ifElse();
    let condition = this.operation(0);
    while (tokens.accept('|')) condition = this.operation(0, this.call(tokens.word(), [condition]));
    const { place } = tokens.current;
    if (!tokens.accept('?')) return condition;
    const ifTrue = tokens.current.text === ':' ? condition : this.expression();
    tokens.expect(':');
    return { kind: 'if', condition, ifTrue, ifFalse: this.expression(), place };
  }

  private declaration(): Node {
    const { text: name, place } = this.tokens.word();
    this.tokens.expect('=');
    const value = this.expression();
    this.tokens.expect(';');
    return { kind: 'let', name, value, body: this.withNames([name], () => this.sequence()), place };
  }

  private ifElse(): Node {
    const condition = this.expression();
    const ifTrue = this.enclosed('{', '}');
    this.tokens.expect('else');
    const ifFalse = this.tokens.accept('if') ? this.ifElse() : this.enclosed('{', '}');
    return { kind: 'if', condition, ifTrue, ifFalse, place: condition.place };
  }

  /** Takes all operators that bind at least as tightly as `floor`. */
  private operation(floor: number, left = this.operand()): Node {
    const { tokens } = this;
    for (let compared: Node | undefined; ;) {
      const { text, place } = tokens.current;
      const isNegated = text === 'not' && NEGATABLE.includes(tokens.peek());
      const operator = isNegated ? tokens.peek() : text;
      const level = BINARY_PRECEDENCE.get(operator);
      if (level === undefined || level < floor) return left;
      if (isNegated) tokens.next();
      tokens.next();
      const right = this.operation(RIGHT_ASSOCIATIVE.includes(operator) ? level : level + 1);
      const chains = CHAINING.includes(operator);
      if (chains && compared) {
        const further: Node = { kind: 'binary', operator, left: compared, right, place };
        left = { kind: 'binary', operator: '&&', left, right: further, place };
      } else {
        left = folded({ kind: 'binary', operator, left, right, place });
      }
      if (isNegated) left = { kind: 'unary', operator: 'not', operand: left, place };
      compared = chains ? right : undefined;
    }
  }

  private operand(): Node {
    const { text: operator, place } = this.tokens.current;
    const level = UNARY_PRECEDENCE.get(operator);
    if (level !== undefined) {
      this.tokens.next();
      return { kind: 'unary', operator, operand: this.operation(level), place };
    }
    const base = this.primary();
    const links: Link[] = [];
    while (['.', '?.', '['].includes(this.tokens.current.text)) links.push(this.link());
    return links.length === 0 ? base : { kind: 'chain', base, links, place };
  }

  private primary(): Node {
    const { tokens } = this;
    const { text, place } = tokens.current;
    if (text === '(') return this.enclosed('(', ')');
    if (text === '.' && this.names.includes('#')) return { kind: 'name', name: '#', place };
    const token = tokens.next();
    if (token.kind === 'literal') return { kind: 'literal', value: token.value, place };
    if (text === '[')
      return { kind: 'array', items: this.list(']', () => this.expression()), place };
    if (text === '{') return { kind: 'map', entries: this.list('}', () => this.entry()), place };
    if (text === ':' && tokens.accept(':')) return this.call(tokens.word(), []);
    if (token.kind !== 'word') throw unexpected(token);
    if (CONSTANTS.has(text)) return { kind: 'literal', value: CONSTANTS.get(text) ?? null, place };
    if (tokens.current.text === '(') return this.call(token, []);
    if (this.names.includes(text)) return { kind: 'name', name: text, place };
    const isPrefix = this.functions.keys().some((name) => name.startsWith(`${text}.`));
    if (!isPrefix || !tokens.accept('.')) throw unknownName(token);
    return this.call({ ...token, text: `${text}.${tokens.word().text}` }, []);
  }

  private entry(): [Node, Node] {
    const { kind, text, value, place } = this.tokens.current;
    if (text !== '(' && kind !== 'word' && kind !== 'literal')
      throw unexpected(this.tokens.current);
    if (text !== '(') this.tokens.next();
    const key: Node =
      text === '('
        ? this.expression()
        : { kind: 'literal', value: typeof value === 'string' ? value : text, place };
    this.tokens.expect(':');
    return [key, this.expression()];
  }

  private link(): Link {
    const { tokens } = this;
    const isOptional = tokens.accept('?.');
    if (tokens.accept('[')) {
      const from = tokens.current.text === ':' ? undefined : this.expression();
      if (from && tokens.accept(']')) return { kind: 'member', key: from, isOptional };
      tokens.expect(':');
      const to = tokens.current.text === ']' ? undefined : this.expression();
      tokens.expect(']');
      return { kind: 'slice', from, to, isOptional };
    }
    if (!isOptional) tokens.expect('.');
    const { text: name, place } = tokens.word();
    if (tokens.current.text !== '(') {
      return { kind: 'member', key: { kind: 'literal', value: name, place }, isOptional };
    }
    if (!METHOD_NAMES.has(name)) throw new ExprError(`the method ${name} is not supported`, place);
    tokens.expect('(');
    return { kind: 'method', name, args: this.list(')', () => this.expression()), isOptional };
  }

  private call(token: Token, piped: Node[]): Node {
    const { text: name, place } = token;
    const builtin = this.functions.get(name);
    if (builtin === undefined) throw unknownName(token);
    this.tokens.expect('(');
    const written = this.list(')', (index) =>
      'iterate' in builtin && piped.length + index === 1 ? this.predicate() : this.expression(),
    );
    const args = [...piped, ...written];
    if (args.length < builtin.least || args.length > builtin.most) {
      const amount = args.length < builtin.least ? 'not enough' : 'too many';
      throw new ExprError(`${amount} arguments to call ${name}`, place);
    }
    return { kind: 'call', name, builtin, args, place };
  }

  private predicate(): Node {
    return this.withNames(PREDICATE_NAMES, () =>
      this.tokens.current.text === '{' ? this.enclosed('{', '}') : this.expression(),
    );
  }

  private enclosed(open: string, close: string): Node {
    this.tokens.expect(open);
    const node = this.sequence();
    this.tokens.expect(close);
    return node;
  }

  private list<T>(close: string, item: (index: number) => T): T[] {
    const items: T[] = [];
    while (!this.tokens.accept(close)) {
      items.push(item(items.length));
      if (this.tokens.current.text !== close) this.tokens.expect(',');
    }
    return items;
  }

  private withNames(names: string[], parse: () => Node): Node {
    const outer = this.names;
    this.names = [...outer, ...names];
    const node = parse();
    this.names = outer;
    return node;
  }
}

/** As in Go, a constant on the right of `||` or `&&` can decide, so that the left is never run. */
function folded(node: Extract<Node, { kind: 'binary' }>): Node {
  const { operator, left, right, place } = node;
  if (right.kind !== 'literal') return node;
  if (operator === '==' && left.kind === 'literal') {
    return { kind: 'literal', value: areEqual(left.value, right.value), place };
  }
  const isOr = operator === '||' || operator === 'or';
  const isLogic = isOr || operator === '&&' || operator === 'and';
  if (!isLogic || typeof right.value !== 'boolean') return node;
  return right.value === isOr ? right : left;
}

function unknownName({ text, place }: Token): Error {
  return new ExprError(`unknown name ${text}`, place);
}
