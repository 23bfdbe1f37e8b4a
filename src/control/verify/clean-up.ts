import { messageOf } from '../../base/errors.ts';
import type { Verdict } from '../doctor/check.ts';
import { ok, warn } from '../doctor/check.ts';
import { unlessSucceeded } from './checks.ts';
import type { Setting } from './setting.ts';
import { isBucket } from './setting.ts';
import { listing, placed } from './templates.ts';
import type { Workflows } from './workflows.ts';

/**
 * Deletes what the run stored, and then its workflows, but for those that are `kept`.
 * `setting` is undefined if the image can't run a step. It never throws.
 */
export async function cleanUp(
  workflows: Workflows,
  setting: Setting | undefined,
  kept: string[],
): Promise<Verdict> {
  const byHand = `kubectl delete workflows -l argoexec-ts/verify=${workflows.run}`;
  const problems: string[] = [];
  const note = (error: unknown): undefined => void problems.push(messageOf(error));
  await workflows.endAll().catch(note);
  const deleted = await emptyStore(workflows, setting, kept).catch(note);
  const left = await workflows
    .remove([...workflows.all.keys()].filter((name) => !kept.includes(name)))
    .catch(note);
  if (left?.length) problems.push(`${left.length} workflows are still being deleted`);
  if (problems.length > 0)
    return warn(problems.join('; '), left?.length === 0 ? 'delete those objects by hand' : byHand);
  const done = `deleted the workflows and ${deleted} objects`;
  return kept.length > 0
    ? warn(`${done}, and kept ${kept.join(', ')}`, `when you have looked: ${byHand}`)
    : ok(done);
}

/** The start of a key, up to the end of the first of `marks` in it. */
export function prefixOf(key: string, marks: string[]): string | undefined {
  const ends = marks
    .filter((mark) => mark !== '' && key.includes(mark))
    .map((mark) => key.indexOf(mark) + mark.length);
  return ends.length > 0 ? key.slice(0, Math.min(...ends)) : undefined;
}

async function emptyStore(
  workflows: Workflows,
  setting: Setting | undefined,
  kept: string[],
): Promise<number> {
  const all = [...workflows.all.values()];
  const keys = all.flatMap(({ last }) => (last && !kept.includes(last.name) ? last.keys : []));
  // A cache reports no key.
  if (setting?.keyPrefix) keys.push(setting.keyPrefix);
  if (keys.length === 0) return 0;
  const marks = [workflows.run, ...all.map(({ uid }) => uid)];
  const prefixes = [...new Set(keys.flatMap((key) => prefixOf(key, marks) ?? []))];
  const stay = `the objects under ${[...new Set(keys.map((key) => prefixOf(key, marks) ?? key))].slice(0, 3).join(', ')} stay`;
  if (!setting) throw new Error(`${stay}, since the image can't run a step`);
  if (!isBucket(setting)) throw new Error(`${stay}, since that store can't be listed`);
  // Such a key may be another workflow's too.
  if (keys.some((key) => !prefixOf(key, marks)))
    throw new Error(`${stay}, since their keys name no workflow`);

  const spared = kept.flatMap((name) => [
    '--spare',
    name,
    '--spare',
    workflows.all.get(name)?.uid ?? name,
  ]);
  // The `main` of a data step has the repository's Secrets and the executor's variables.
  const command = ['argoexec', 'verify-purge', ...spared, '--', ...prefixes];
  const first = {
    name: 'first',
    data: listing(setting, workflows.run, 'data'),
    ...placed(setting, { command }),
  };
  const outcome = await workflows.see(
    { name: 'clean-up', templates: [first] },
    new AbortController().signal,
  );
  const fault = unlessSucceeded(outcome);
  if (fault !== undefined) throw new Error(`${stay}: ${fault}`);
  return Number(outcome.steps.first?.result);
}
