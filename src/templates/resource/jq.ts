import { messageOf } from '../../base/errors.ts';
import { escapeAsGo } from '../expr/format.ts';
import type { ResourceStep } from './step.ts';
import { runTool } from './tool.ts';

/** As `kubectl get -o json` shows an object. */
const WITHOUT_MANAGED_FIELDS = 'del(.metadata.managedFields)';

/** With no input the filter is compiled and never run. */
export async function checkJq(step: ResourceStep, filter: string): Promise<void> {
  await gojq(step, filter, '');
}

/** Strings are raw and other values are JSON, one a line. */
export async function runJq(step: ResourceStep, filter: string, object: string): Promise<string> {
  const lines = (await gojq(step, filter, object)).split('\n');
  return lines
    .map((line) => (line.startsWith('"') ? String(JSON.parse(line)) : escapeAsGo(line)))
    .join('\n')
    .trim();
}

async function gojq({ env, signal }: ResourceStep, filter: string, input: string): Promise<string> {
  const program = `${WITHOUT_MANAGED_FIELDS} |\n${filter}`;
  try {
    // The executor's variables, which may hold credentials, are not for `$ENV`.
    const options = { env: { PATH: env.PATH }, signal, input };
    return (await runTool('gojq', ['--compact-output', program], options)).stdout;
  } catch (error) {
    // A syntax error quotes the program, and gives its cause after a caret.
    const cause = /^gojq: invalid query[^]*\^\s+(.*)$/.exec(messageOf(error))?.[1];
    throw new Error(`jqFilter: ${cause ?? messageOf(error).replace(/^gojq: /, '')}`, {
      cause: error,
    });
  }
}
