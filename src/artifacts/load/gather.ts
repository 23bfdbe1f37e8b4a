import { mkdirSync } from 'node:fs';
import { messageOf, quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { itemsOf, parseJson, scalarTextOf } from '../../base/json.ts';
import { Limiter } from '../../base/limiter.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { Typed } from '../../pod/annotations.ts';
import { refusal } from '../../pod/annotations.ts';
import { readList } from '../../pod/lists.ts';
import type { ArtifactSpec } from '../spec.ts';
import type { Origin, Progress } from './origin.ts';
import { NothingSelected, placeInput } from './place.ts';

/** Small parts wait for round trips. The stores' own budget bounds their bytes. */
const PARTS_AT_ONCE = 32;
/** Each holds a few MiB for unpacking. */
const LARGE_AT_ONCE = 2;
const LARGE_BYTES = 1024 * 1024;

/** A folder with each of `keys` under its index in the list. */
export function gatherOrigin(
  keys: Typed,
  spec: ArtifactSpec,
  originOf: (key: string) => Promise<Origin>,
  signal: AbortSignal,
): Origin {
  const list = readKeys(keys);
  return {
    description: `${list.length} keys`,
    find: async (meter) => async (scratch, access) => {
      const folder = `${scratch}/parts`;
      const large = new Limiter(LARGE_AT_ONCE);
      mkdirSync(folder);
      await using parts = new TaskGroup(PARTS_AT_ONCE, signal);
      async function load(key: string, index: number): Promise<void> {
        const progress: Progress = {
          total: undefined,
          add: meter.add,
          counting: (source) => meter.counting(source),
        };
        const fetch = key === '' ? undefined : await (await originOf(key)).find(progress);
        if (fetch === undefined && spec.isOptional) return;
        if (fetch === undefined) {
          const fault = key === '' ? 'its step stored nothing' : 'not found';
          throw new Error(`${fault}; make the input optional to go on without it`);
        }
        using _room = (progress.total ?? 0) > LARGE_BYTES ? await large.take() : undefined;
        await placeInput(spec, `${folder}/${index}`, (own) => fetch(own, access), scratch);
      }
      for (const [index, key] of list.entries()) {
        await parts.start(() =>
          load(key, index).catch((cause: unknown) => {
            if (cause instanceof NothingSelected && spec.isOptional) return;
            throw new Error(`item ${index}, ${quote(key)}: ${messageOf(cause)}`, { cause });
          }),
        );
      }
      await parts.finish();
      return Buffer.from(folder);
    },
  };
}

/** The controller joins a loop's parameters into a JSON list, and those of nested loops into lists of lists. */
function readKeys(typed: Typed): string[] {
  const { subject, text } = typed;
  if (text.startsWith('{{')) throw refusal(subject, text, 'has a tag that was not substituted');
  const flat = (json: Json): string[] =>
    Array.isArray(json.value) ? itemsOf(json).flatMap(flat) : [scalarTextOf(json)];
  if (/^\[\s*["[\]]/.test(text)) return flat(parseJson(subject, text));
  // The key of one step that stored nothing.
  return text === '' ? [''] : readList(typed);
}
