import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { groupOf } from '../../kube/discovery.ts';

/** The object that an action was carried out on. */
export class Target {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** Its values must reach no log and no message. */
  readonly isSecret: boolean;
  /** The last that was seen. */
  state: Json;
  /** Whether this step created it, in this attempt or an earlier one. */
  isOwn = false;

  constructor(object: Json) {
    this.apiVersion = textAt(object, 'apiVersion');
    this.kind = textAt(object, 'kind');
    this.namespace = textAt(object, 'metadata', 'namespace');
    this.name = textAt(object, 'metadata', 'name');
    this.uid = textAt(object, 'metadata', 'uid');
    this.isSecret = this.kind === 'Secret';
    this.state = object;
  }

  /** As kubectl names it: `job.batch/pi`. The group, even if empty, tells kinds of one name apart. */
  toString(): string {
    return `${this.kind.toLowerCase()}.${groupOf(this)}/${this.name}`;
  }
}

/** A part of a condition. */
export interface Clause {
  text: string;
  /** Says in words why it doesn't hold. Undefined if it does. */
  obstacle: (
    object: Pick<Target, 'state' | 'isSecret'>,
    signal: AbortSignal,
  ) => Promise<string | undefined>;
}

/** Keeps all the digits of a 64-bit integer. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === 'number' && !Number.isSafeInteger(value) && context?.source
      ? JSON.rawJSON(context.source)
      : value,
  );
}
