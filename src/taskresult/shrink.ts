import { quote } from '../base/errors.ts';
import type { Outputs } from './report.ts';

export interface Shrunk {
  outputs: Outputs;
  /** Names what was left out. */
  dropped: string;
}

/** Leaves the largest value out, so that the others can be reported. Undefined if none is left. */
export function withoutLargestValue(outputs: Outputs): Shrunk | undefined {
  const sizes = (outputs.parameters ?? []).map(({ value }) => sizeOf(value));
  const largest = Math.max(0, ...sizes);
  const resultSize = sizeOf(outputs.result);
  if (resultSize > largest) {
    return {
      outputs: { ...outputs, result: undefined },
      dropped: `the result (${resultSize} bytes)`,
    };
  }
  const index = sizes.indexOf(largest);
  const parameter = outputs.parameters?.[index];
  if (largest === 0 || parameter === undefined) return undefined;
  return {
    outputs: {
      ...outputs,
      parameters: outputs.parameters?.with(index, { ...parameter, value: undefined }),
    },
    dropped: `output parameter ${quote(parameter.name)} (${largest} bytes)`,
  };
}

/** As it is sent: JSON makes six bytes of a control character. */
function sizeOf(value: unknown): number {
  return typeof value === 'string' ? Buffer.byteLength(JSON.stringify(value)) - 2 : 0;
}
