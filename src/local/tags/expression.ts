import { messageOf } from '../../base/errors.ts';
import { compile } from '../../templates/expr/expr.ts';
import { toJson } from '../../templates/expr/format.ts';
import type { Value } from '../../templates/expr/values.ts';
import { ARGO_FUNCTIONS } from './functions.ts';

const ROOTS = ['inputs', 'outputs', 'workflow', 'steps', 'tasks'];
/** With one of these, an expression may well expect a variable to be missing. */
const GUARD = /\?[?.]|\bin\b|\bnil\b|\b(get|default|coalesce|empty|hasKey|dig)\(/;

export interface Variables {
  /** By their names with dots. */
  values: Map<string, string>;
  onRead: (name: string) => void;
  /** Says why a variable has no value. */
  whyMissing: (name: string) => Error;
}

/** The text of `{{=source}}`. */
export function evaluateTag(source: string, { values, onRead, whyMissing }: Variables): string {
  const missing: string[] = [];
  const isGuarded = GUARD.test(source);

  /** One level of the variables, which notes what the expression looks for. */
  class Branch extends Map<Value, Value> {
    path = '';

    override get(key: Value): Value | undefined {
      const name = `${this.path}${String(key)}`;
      onRead(name);
      if (this.has(key)) return super.get(key);
      missing.push(name);
      // An empty branch lets the expression go on, and so spell out the whole name.
      return isGuarded ? undefined : Object.assign(new Branch(), { path: `${name}.` });
    }

    /** A variable with others below it gives way to those, as it does in Argo. */
    branch(key: string): Branch {
      const known = super.get(key);
      if (known instanceof Branch) return known;
      const branch = Object.assign(new Branch(), { path: `${this.path}${key}.` });
      this.set(key, branch);
      return branch;
    }
  }

  const root = new Branch();
  for (const name of ROOTS) root.branch(name);
  for (const [name, value] of values) {
    const parts = name.split('.');
    const last = parts.pop() ?? '';
    const parent = parts.reduce((branch, part) => branch.branch(part), root);
    if (!parent.has(last)) parent.set(last, value);
    if (parent === root && source.includes(name)) onRead(name);
  }

  try {
    const variables = Object.fromEntries([...root].map(([name, value]) => [String(name), value]));
    const result = compile(source, Object.keys(variables), { functions: ARGO_FUNCTIONS })(
      variables,
    );
    if (result === null || (missing.length > 0 && !isGuarded)) throw new Error('it gives nil');
    const json = toJson(result);
    return json.startsWith('"') ? String(JSON.parse(json)) : json;
  } catch (cause) {
    if (!root.has('item') && /\bitem\b/.test(messageOf(cause))) throw whyMissing('item');
    const name = missing.find((each, index) => !missing[index + 1]?.startsWith(`${each}.`));
    if (name !== undefined) throw whyMissing(name);
    const tag = `{{=${source.replace(/\s+/g, ' ')}}}`;
    throw new Error(`can't evaluate ${tag}: ${messageOf(cause)}`, { cause });
  }
}
