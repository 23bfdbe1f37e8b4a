import { messageOf } from '../../base/errors.ts';
import type { Clause, Target } from './target.ts';
import { parseTerms } from './terms.ts';

/** Any one clause of `failure` fails the step. Success needs all of its clauses. */
export interface Conditions {
  success: Clause[];
  failure: Clause[];
}

const EXPR_PREFIX = /^\s*expr\s*:\s*/i;

/** Undefined if there are none. */
export async function parseConditions(
  success: string,
  failure: string,
): Promise<Conditions | undefined> {
  if (success === '' && failure === '') return undefined;
  return { success: await parse('success', success), failure: await parse('fail', failure) };
}

/** The first clause of the failure condition that holds. */
export async function failedClause(
  { failure }: Conditions,
  object: Pick<Target, 'state' | 'isSecret'>,
  signal: AbortSignal,
): Promise<Clause | undefined> {
  for (const clause of failure) {
    if ((await clause.obstacle(object, signal)) === undefined) return clause;
  }
  return undefined;
}

async function parse(kind: string, text: string): Promise<Clause[]> {
  try {
    if (!EXPR_PREFIX.test(text)) return parseTerms(text);
    const { compileClause } = await import('./expr-clause.ts');
    return [await compileClause(text.replace(EXPR_PREFIX, '').trim())];
  } catch (error) {
    throw new Error(`${kind} condition '${text}' failed to parse: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
