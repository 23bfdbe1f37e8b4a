// The checkpoints of one step, as objects in one folder:
//
//   RUN-NODE.claim                     An attempt has begun. RUN counts those that did, and NODE tells them apart.
//   HASH.piece                         Bytes of one file, or of several small ones.
//   RUN-NODE-SAVE-GENERATION.manifest  One whole checkpoint. Saves that differ only in logs share a generation.
//   RUN-NODE-GENERATION.failed         That attempt failed with this generation's files as they were restored.
//   RUN-NODE-SAVE.tgz                  One whole checkpoint, as the first releases stored it.
//
// No object changes once it is written, and the last name in order is the newest.
import { TaskGroup } from '../../base/task-group.ts';
import type { Member, Store } from '../../stores/store.ts';

const KEPT_GENERATIONS = 3;
const PIECE = /^([\da-f]{64})\.piece$/;
const RECORD =
  /^(\d{8})-(\d{10})(?:\.claim|-\d{8}\.tgz|-\d{8}-(\d{8})\.manifest|-(\d{8})\.failed)$/;

export type CheckpointStore = Pick<
  Store,
  'concurrency' | 'describe' | 'members' | 'load' | 'write' | 'remove'
>;

export interface Recorded extends Member {
  kind: string;
  run: number;
  node: number;
  /** An archive is the first. */
  generation: number;
}

export interface Contents {
  /** Oldest first. */
  records: Recorded[];
  /** By their hashes. */
  pieces: Map<string, Member>;
}

/** Other objects in the folder are never touched. */
export async function listFolder(store: CheckpointStore, folder: string): Promise<Contents> {
  const contents: Contents = { records: [], pieces: new Map() };
  for await (const member of store.members(folder)) {
    const [, hash] = PIECE.exec(member.name) ?? [];
    if (hash) contents.pieces.set(hash, member);
    const record = recordOf(member);
    if (record) contents.records.push(record);
  }
  contents.records.sort((first, second) => (first.name < second.name ? -1 : 1));
  return contents;
}

export function recordOf(member: Member): Recorded | undefined {
  const [, run, node, saved, failed] = RECORD.exec(member.name) ?? [];
  if (!run) return undefined;
  const kind = member.name.slice(member.name.indexOf('.') + 1);
  return {
    ...member,
    kind,
    run: Number(run),
    node: Number(node),
    generation: Number(saved ?? failed ?? 1),
  };
}

export function lastClaim({ records }: Contents): Recorded | undefined {
  return records.findLast(({ kind }) => kind === 'claim');
}

/** The last save of each generation that is kept, the newest first. */
export function generationsOf(records: Recorded[]): Recorded[] {
  const saves = records.filter(({ kind }) => kind === 'manifest' || kind === 'tgz').reverse();
  return saves
    .filter((save) => saves.find(({ generation }) => generation === save.generation) === save)
    .slice(0, KEPT_GENERATIONS);
}

/**
 * The saves in the order in which to try them: the one that has failed least comes first, and of those
 * the newest. Empty if an attempt is to start afresh, which takes two failures on the only one there is.
 */
export function orderOfTrying(records: Recorded[]): Recorded[] {
  const failuresOf = (wanted: number): number =>
    records.filter(({ kind, generation }) => kind === 'failed' && generation === wanted).length;
  const saves = generationsOf(records);
  const [only] = saves;
  const isHopeless =
    saves.length === 1 &&
    only?.kind === 'manifest' &&
    failuresOf(only.generation) >= failuresOf(0) + 2;
  return isHopeless
    ? []
    : saves.sort((first, second) => failuresOf(first.generation) - failuresOf(second.generation));
}

/** The manifests go first, so that none outlives its pieces, and the claims last, so that another try finds the rest. */
export async function clearFolder(
  store: CheckpointStore,
  { records, pieces }: Contents,
): Promise<void> {
  await removeAll(
    store,
    records.filter(({ kind }) => kind !== 'claim'),
  );
  await removeAll(store, [...pieces.values()]);
  await removeAll(
    store,
    records.filter(({ kind }) => kind === 'claim'),
  );
}

/** In a bucket with versioning, a plain delete would free nothing. */
export async function removeAll(store: CheckpointStore, members: { key: string }[]): Promise<void> {
  await using removals = new TaskGroup(store.concurrency);
  for (const { key } of members) await removals.start(() => store.remove(key, true));
  await removals.finish();
}

export function digits(value: number, count: number): string {
  return String(value).padStart(count, '0');
}
