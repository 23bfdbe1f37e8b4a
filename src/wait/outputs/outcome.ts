// How each plan ends, and what the controller and the user are told of that.
import { messageOf, quote } from '../../base/errors.ts';
import type { Reported } from '../../taskresult/report.ts';
import type { OutputPlan } from './plans.ts';

const MOST_NAMES = 5;

export type Outcome = { plan: OutputPlan } & (
  | {
      kind: 'stored';
      /** Why the store took it only without its storage class or tags. */
      refusals: Error[];
      /** Only if `digest-to` asks for it. */
      digest?: string;
    }
  | { kind: 'absent'; cause: 'optional' | 'skipped' | 'empty' }
  | { kind: 'lost'; cause: unknown; isOlderStored: boolean }
);

/** Undefined for one that the task result leaves out, as Argo's executor does. */
export function reportOf(outcome: Outcome): Reported | undefined {
  const { name, path, reported } = outcome.plan;
  if (outcome.kind === 'stored') return reported;
  if (outcome.kind === 'lost') return outcome.isOlderStored ? reported : undefined;
  if (outcome.cause === 'optional') return undefined;
  // The controller waits for ever for a required artifact that isn't listed. Without a location,
  // a reference to it still resolves, and an optional input is skipped.
  return { name, path, optional: true, globalName: reported.globalName };
}

/** What went wrong with each. Nothing for one that is stored as planned, or rightly absent. */
export function describeFaults(outcomes: Outcome[]): string[] {
  return outcomes.flatMap((outcome) => {
    const subject = `output artifact ${quote(outcome.plan.name)}`;
    if (outcome.kind === 'lost') return `${subject}: ${messageOf(outcome.cause)}`;
    if (outcome.kind === 'absent' || outcome.refusals.length === 0) return [];
    const causes = outcome.refusals.map(messageOf).join(' and ');
    return `${subject} is stored without ${causes}`;
  });
}

/** Such as `saved a, b; lost c`. */
export function summarizeArtifacts(outcomes: Outcome[]): string {
  const listed = (verb: string, wanted: Outcome['kind']): string[] => {
    const names = outcomes
      .filter(({ plan, kind }) => plan.kind === 'artifact' && kind === wanted)
      .map(({ plan }) => plan.name);
    const more = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : '';
    return names.length === 0 ? [] : [`${verb} ${names.slice(0, MOST_NAMES).join(', ')}${more}`];
  };
  return [...listed('saved', 'stored'), ...listed('lost', 'lost')].join('; ');
}
