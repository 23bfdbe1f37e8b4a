import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { isObject } from '../../base/json.ts';
import { evaluateTag } from './expression.ts';

/** Argo leaves other text in double braces alone, such as a Go or Jinja template in a script. */
const ARGO_NAME =
  /^(inputs|outputs|workflow|steps|tasks|item|pod|node|retries|lastRetry|cronworkflow)(\.|$)/;

/** The variables that `{{...}}` can name at one place of a workflow. */
export class Scope {
  private readonly values: Map<string, string>;
  /** Why a value can't be had, which matters only if something needs it. */
  private readonly failures: Map<string, Error>;
  private readonly used: Set<string>;

  /** Starts as a copy of `outer`, and shares its record of use. */
  constructor(outer?: Scope) {
    this.values = new Map(outer?.values);
    this.failures = new Map(outer?.failures);
    this.used = outer?.used ?? new Set();
  }

  setAll(entries: Iterable<readonly [string, string]>): this {
    for (const [name, value] of entries) this.values.set(name, value);
    return this;
  }

  /** Gives the value, or undefined if `compute` throws. */
  trySet(name: string, compute: () => string): string | undefined {
    try {
      const value = compute();
      this.values.set(name, value);
      return value;
    } catch (error) {
      this.values.delete(name);
      this.failures.set(name, new Error(messageOf(error), { cause: error }));
      return undefined;
    }
  }

  get(name: string): string {
    this.used.add(name);
    const value = this.values.get(name);
    if (value === undefined) throw this.whyMissing(name);
    return value;
  }

  wasUsed(name: string): boolean {
    return this.used.has(name);
  }

  /** A tag within a tag is filled first. What a tag gives is never searched for further tags. */
  fill(text: string): string {
    const open: string[] = [];
    let current = '';
    for (const piece of text.split(/(\{\{(?!\{)|\}\})/)) {
      if (piece === '{{') {
        open.push(current);
        current = '';
      } else if (piece === '}}' && open.length > 0)
        current = `${open.pop()}${this.resolve(current)}`;
      else current += piece;
    }
    return [...open, current].join('{{');
  }

  fillAll({ value, at }: Json): Json {
    const fill = (item: unknown): unknown => {
      if (typeof item === 'string') return this.fill(item);
      if (Array.isArray(item)) return item.map(fill);
      if (!isObject(item)) return item;
      return Object.fromEntries(
        Object.entries(item).map(([key, each]) => [this.fill(key), fill(each)]),
      );
    };
    return { value: fill(value), at };
  }

  private resolve(tag: string): string {
    if (tag.startsWith('=')) {
      return evaluateTag(tag.slice(1), {
        values: this.values,
        onRead: (name) => this.used.add(name),
        whyMissing: (name) => this.whyMissing(name),
      });
    }
    const name = tag.trim();
    return this.values.has(name) || ARGO_NAME.test(name) ? this.get(name) : `{{${tag}}}`;
  }

  private whyMissing(name: string): Error {
    const [, parameter] = /^workflow\.parameters\.(.*)/.exec(name) ?? [];
    const flag = parameter === undefined ? `--set ${name}` : `-p ${parameter}`;
    const fix = /^(in|out)puts\./.test(name)
      ? ': the template declares no such thing'
      : ` without a cluster: give it with ${flag}=VALUE`;
    return this.failures.get(name) ?? new Error(`can't resolve {{${name}}}${fix}`);
  }
}
