// The checkpoints of one step, as objects in one folder:
//
//   RUN-NODE.claim       An attempt has begun. RUN counts the attempts that did, and NODE tells them apart.
//   RUN-NODE-SAVE.tgz    One whole checkpoint. No object is ever written twice.
//
// The last name in order is the newest. An attempt saves only while its claim is the last one.
import { posix } from 'node:path';
import { readTar } from '../../archive/read-tar.ts';
import { messageOf, quote } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { memberKey } from '../../stores/keys.ts';
import type { ExpectedSize, Member, Store, WriteOptions } from '../../stores/store.ts';
import type { Bytes, Item } from '../../tree/item.ts';
import { bytesOf } from '../../tree/item.ts';

/** The one top-level entry of each archive. */
export const ROOT = 'checkpoint';
const NAME = /^(\d{8})-(\d{10})(\.claim|-\d{8}\.tgz)$/;

export type CheckpointStore = Pick<Store, 'describe' | 'members' | 'load' | 'write' | 'remove'>;

export interface Entry extends Member {
  run: number;
  node: number;
  isClaim: boolean;
}

/** A later attempt has begun, so this pod is presumed dead. */
class Superseded extends Error {
  constructor() {
    super('a later attempt has taken the checkpoint over');
  }
}

/** Oldest first. Other objects in the folder are never touched. */
export async function listEntries(store: CheckpointStore, folder: string): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const member of store.members(folder)) {
    const [, run, node, ending] = NAME.exec(member.name) ?? [];
    const isClaim = ending === '.claim';
    if (run) entries.push({ ...member, run: Number(run), node: Number(node), isClaim });
  }
  return entries.sort((first, second) => (first.name < second.name ? -1 : 1));
}

/** One attempt's hold on the folder. */
export class Series {
  readonly description: string;
  private readonly store: CheckpointStore;
  private readonly folder: string;
  private readonly options: WriteOptions;
  private readonly log: Log;
  private own = '';
  private saves = 0;

  constructor(store: CheckpointStore, folder: string, options: WriteOptions, log: Log) {
    this.store = store;
    this.folder = folder;
    this.options = options;
    this.log = log;
    this.description = store.describe(folder);
  }

  /** From now on no earlier attempt saves. */
  async claim(node: number): Promise<void> {
    const run = ((await this.list()).at(-1)?.run ?? 0) + 1;
    this.own = `${digits(run, 8)}-${digits(node, 10)}`;
    await this.write(`${this.own}.claim`, bytesOf(), { size: 0, isExact: true });
  }

  /** Gives `use` the newest checkpoint, and again if its reading must start afresh. Says where it was. */
  async restore(use: (items: AsyncIterable<Item>) => Promise<void>): Promise<string | undefined> {
    const findNewest = async (): Promise<Entry | undefined> =>
      (await this.list()).findLast(({ isClaim }) => !isClaim);
    for (let newest = await findNewest(); newest !== undefined;) {
      const { key } = newest;
      try {
        await this.store.load(newest, ({ read }) => use(withoutRoot(readTar(read()))));
        return this.store.describe(key);
      } catch (cause) {
        // An earlier attempt that still runs may have replaced it just now.
        newest = await findNewest();
        if (newest === undefined || newest.key === key) {
          throw new Error(`${this.store.describe(key)}: ${messageOf(cause)}`, { cause });
        }
      }
    }
    return undefined;
  }

  /** Stores all of `bytes` as the newest checkpoint, or nothing. */
  async add(bytes: Bytes, expected: ExpectedSize): Promise<void> {
    if (!this.isOurs(await this.list())) throw new Superseded();
    const name = `${this.own}-${digits(++this.saves, 8)}.tgz`;
    await this.write(name, bytes, expected);
    const entries = await this.list();
    if (this.isOurs(entries)) {
      const older = entries.filter((each) => each.name < name);
      return removeAll(this.store, older).catch((error: unknown) => {
        const fields = { location: this.description, error: messageOf(error) };
        this.log.warn('failed to delete an old checkpoint', fields);
      });
    }
    // Unless it is all that the later attempt has, as that may be reading it now.
    const others = entries.filter((each) => !each.isClaim && each.name !== name);
    if (others.length > 0 || !entries.some(({ isClaim }) => isClaim)) {
      await this.store.remove(memberKey(this.folder, name));
    }
    throw new Superseded();
  }

  /** Leaves nothing, unless a later attempt has begun. `store` is ours, with a signal of its own. */
  async clear(store: CheckpointStore): Promise<void> {
    const entries = await listEntries(store, this.folder);
    if (this.isOurs(entries)) await removeAll(store, entries);
  }

  private isOurs(entries: Entry[]): boolean {
    return entries.findLast(({ isClaim }) => isClaim)?.name === `${this.own}.claim`;
  }

  private list(): Promise<Entry[]> {
    return listEntries(this.store, this.folder);
  }

  private write(name: string, bytes: Bytes, expected: ExpectedSize): Promise<void> {
    return this.store.write(memberKey(this.folder, name), bytes, expected, this.options);
  }
}

async function removeAll(store: CheckpointStore, entries: Entry[]): Promise<void> {
  for (const { key } of entries) await store.remove(key);
}

async function* withoutRoot(items: AsyncIterable<Item>): AsyncIterable<Item> {
  let isFirst = true;
  for await (const item of items) {
    const name = item.name.toString();
    const isInside = name.startsWith(`${ROOT}/`) && posix.normalize(name) === name;
    const isPlain = item.kind !== 'other' && !item.isBareLink && !item.regions;
    if (!isPlain || !(isFirst ? name === ROOT : isInside && !name.includes('\\..'))) {
      throw new Error(`${quote(name)} is not an entry of a checkpoint`);
    }
    isFirst = false;
    yield { ...item, name: item.name.subarray(ROOT.length + 1) };
  }
}

function digits(value: number, count: number): string {
  return String(value).padStart(count, '0');
}
