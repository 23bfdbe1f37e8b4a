import { isObject } from '../base/json.ts';
import { readText } from './manifest-file.ts';
import { parseDocuments } from './yaml.ts';

/** As `argo submit --parameter-file` reads one: a value that is not text becomes its JSON. */
export function readParameterFile(file: string): [string, string][] {
  const [values = {}, ...more] = parseDocuments(file, readText(file)).filter(
    (each) => each !== null,
  );
  if (!isObject(values) || more.length > 0) {
    throw new Error(
      `${file} must hold one object, with a line such as "name: value" for each parameter`,
    );
  }
  return Object.entries(values).map(([name, value]) => [
    name,
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
}
