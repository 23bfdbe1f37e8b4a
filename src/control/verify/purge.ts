// The pod's side of the clean-up. Whoever submits workflows may have no access to the store, but a step has.
import { quote } from '../../base/errors.ts';
import { field } from '../../base/json.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { Template } from '../../pod/template.ts';
import { openStore } from '../../stores/open-store.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { StoreContext } from '../../stores/store.ts';

/** The name of a run of `verify`, or the UID of a workflow. */
const OWN_ENDING = /(argoexec-verify-[0-9a-f]{8}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;

/** Deletes the repository's objects whose keys have one of the prefixes, and none of the `spared` texts. */
export async function purge(
  { json }: Template,
  context: StoreContext,
  prefixes: string[],
  spared: string[],
): Promise<number> {
  const foreign = prefixes.find((prefix) => !OWN_ENDING.test(prefix));
  if (foreign !== undefined) throw new Error(`${quote(foreign)} is not a prefix that verify made`);
  const location = readLocation(field(json, 'archiveLocation'));
  if (!location) throw new Error('the template has no archiveLocation');
  const store = await openStore(location, context);
  let count = 0;
  for (const prefix of prefixes) {
    const found = await Array.fromAsync(store.list(prefix), ({ key }) => key);
    const keys = found.filter((key) => !spared.some((text) => key.includes(text)));
    await using removals = new TaskGroup(store.concurrency);
    for (const key of keys.filter((each) => !each.endsWith('/')))
      await removals.start(() => store.remove(key));
    await removals.finish();
    // Where folders are real, only an empty one can go.
    for (const key of keys.filter((each) => each.endsWith('/')).reverse()) await store.remove(key);
    count += keys.length;
  }
  return count;
}
