import type { Json } from '../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../base/json.ts';
import type { Template } from './template.ts';
import { MAIN } from './template.ts';

/** What the template says of a main container or a sidecar. Absent for any other. */
export function containerSpec({ json }: Template, name: string): Json {
  const members = itemsOf(field(field(json, 'containerSet'), 'containers'));
  const listed = members
    .concat(itemsOf(field(json, 'sidecars')))
    .find((each) => textOf(field(each, 'name')) === name);
  if (listed !== undefined) return listed;
  if (name !== MAIN) return { value: undefined, at: name };
  return isPresent(field(json, 'script')) ? field(json, 'script') : field(json, 'container');
}
