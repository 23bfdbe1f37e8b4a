// YAML as Kubernetes reads it, where that differs from the specification.
import type { CST, ScalarTag } from 'yaml';
import { Composer, Lexer, LineCounter, Parser } from 'yaml';
import { messageOf } from '../base/errors.ts';

/** Kubernetes reads `mode: 0644` as YAML 1.1 does. */
const OCTAL: ScalarTag = {
  tag: 'tag:yaml.org,2002:int',
  default: true,
  test: /^0[0-7]+$/,
  resolve: (text) => Number.parseInt(text, 8),
};

/** A number would lose the last digits of an ID. */
const LONG_INTEGER: ScalarTag = { ...OCTAL, test: /^-?[1-9]\d{15,}$/, resolve: (text) => text };

/** What the parser's own message doesn't tell of a line that it refuses. */
const HINTS = [
  [/\u00A0/, 'a no-break space'],
  [/^```/, "Markdown's backticks"],
  [/[[{][^[\]{}]*$/, "a bracket that it doesn't close"],
] as const;

export function parseDocuments(name: string, text: string): unknown[] {
  const lines = new LineCounter();
  const composer = new Composer({
    merge: true,
    customTags: (tags) => [OCTAL, LONG_INTEGER, ...tags],
    logLevel: 'error',
  });
  return [...composer.compose(tokensOf(text, lines))].map((document): unknown => {
    const [error] = document.errors;
    if (error) {
      const { line, col } = lines.linePos(error.pos[0]);
      const hint = HINTS.find(([sign]) => sign.test(text.split('\n', line).at(-1) ?? ''))?.[1];
      const message = `${name}: line ${line}, column ${col}: ${error.message}`;
      throw new Error(hint ? `${message}; the line has ${hint}` : message, { cause: error });
    }
    try {
      return document.toJS();
    } catch (cause) {
      throw new Error(`${name}: ${messageOf(cause)}`, { cause });
    }
  });
}

/**
 * Kubernetes asks for no indentation within quotes or brackets, and Argo's own examples rely on
 * that. The library has no option for it, so this reaches into its lexer.
 */
function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const lexer = new Lexer();
  for (const method of ['parseQuotedScalar', 'parseFlowCollection']) {
    const read: () => unknown = Reflect.get(lexer, method);
    Reflect.set(lexer, method, () => read.call(Object.assign(lexer, { indentNext: 0 })));
  }
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of lexer.lex(text)) yield* parser.next(lexeme);
  yield* parser.end();
}
