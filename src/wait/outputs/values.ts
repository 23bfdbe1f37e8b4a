import { reasonOf } from '../../base/errors.ts';
import type { Phase } from '../../channel/life.ts';
import { ABSENCE } from '../../handover/source.ts';
import type { Outputs } from '../../taskresult/report.ts';
import type { Step } from '../step.ts';
import { withoutFacts } from './facts.ts';
import { collectParameters } from './parameters.ts';
import { collectResult } from './result.ts';

export interface Collected {
  outputs: Outputs;
  /** What was lost, and why. */
  problems: string[];
}

/** The result and the parameters, as they stand now. One that fails doesn't stop the others. */
export function collectValues({ template, paths, wantsResult }: Step, main: Phase): Collected {
  const collected: Collected = { outputs: {}, problems: [] };
  try {
    if (wantsResult && template.yieldsResult) collected.outputs.result = collectResult(paths);
  } catch (error) {
    collected.problems.push(`failed to capture the result: ${reasonOf(error)}`);
  }
  try {
    if (template.parameters.length === 0) return collected;
    const { parameters, problems } = collectParameters(
      withoutFacts(template),
      paths,
      ABSENCE[main],
    );
    collected.outputs.parameters = parameters;
    collected.problems.push(...problems);
  } catch (error) {
    collected.problems.push(`failed to read the output parameters: ${reasonOf(error)}`);
  }
  return collected;
}
