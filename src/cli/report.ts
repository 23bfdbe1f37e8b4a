import { quote } from '../base/errors.ts';
import { print } from './print.ts';

/** Some row of the report is a failure. An error of the whole command has the executor's usual code. */
export const EXIT_PARTLY_FAILED = 1;

/** Gives what prints a report in the form that `--output` names. */
export function readPrinter(output: string): (rows: object[], table: string) => Promise<void> {
  if (output === 'json') return (rows) => print(JSON.stringify(rows, undefined, 2));
  if (output === 'table') return (_rows, table) => print(table);
  throw new Error(`--output: ${quote(output)} is neither table nor json`);
}
