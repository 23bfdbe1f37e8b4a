// What `wait` adds to the account of how a command ended.
import { quote } from '../base/errors.ts';
import { leaveNote, OUTPUTS_FATE } from '../channel/notes.ts';
import { describeSuddenEnd, readSample } from '../channel/samples.ts';
import { mainNames } from '../pod/template.ts';
import type { Outputs } from '../taskresult/report.ts';
import type { Mains } from './mains.ts';
import type { Step } from './step.ts';

const MOST_NAMES = 5;

/** Logs each container that died with its emissary, and gives what its last sample tells. */
export function describeKilled({ paths, features, log }: Step, mains: Mains): string[] {
  return mains.named('lost').flatMap((container) => {
    const sample = features.explain ? readSample(paths, container) : undefined;
    const end = sample && describeSuddenEnd(sample);
    log.warn('a container was killed before it could report an exit code', {
      container,
      ...(end && { end }),
    });
    return end ? `${container} was ${end}` : [];
  });
}

/** For the message of a container that has stayed for its uploads. */
export function noteFateOfOutputs(
  { paths, template, features }: Step,
  mains: Mains,
  { artifacts = [] }: Outputs,
  problems: string[],
): void {
  const names = template.outputArtifacts.map(({ name }) => name);
  if (!features.explain || names.length === 0) return;
  if (mainNames(template).every((container) => mains.exitCodeOf(container) === 0)) return;
  const lost = names.filter((name) =>
    problems.some((problem) => problem.startsWith(`output artifact ${quote(name)}`)),
  );
  const saved = names.filter(
    (name) => !lost.includes(name) && artifacts.some((each) => each.name === name),
  );
  leaveNote(paths, OUTPUTS_FATE, [...listed('saved', saved), ...listed('lost', lost)].join('; '));
}

function listed(verb: string, names: string[]): string[] {
  const more = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : '';
  return names.length === 0 ? [] : [`${verb} ${names.slice(0, MOST_NAMES).join(', ')}${more}`];
}
