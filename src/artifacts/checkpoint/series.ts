import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import {
  ARCHIVE_RESTORED,
  NOTHING_RESTORED,
  SNAPSHOT_RESTORED,
} from '../../handover/checkpoint/frames.ts';
import type { RestoreEnd, RestoreSink } from '../../handover/checkpoint/receive.ts';
import { memberKey } from '../../stores/keys.ts';
import type { Member, WriteOptions } from '../../stores/store.ts';
import type { Bytes } from '../../tree/item.ts';
import { bytesOf } from '../../tree/item.ts';
import { Meter } from '../meter.ts';
import type { CheckpointStore, Contents, Recorded } from './folder.ts';
import {
  clearFolder,
  digits,
  generationsOf,
  lastClaim,
  listFolder,
  orderOfTrying,
  removeAll,
} from './folder.ts';
import type { CheckpointPlace } from './locate.ts';
import type { Manifest, Piece } from './manifest.ts';
import { Damaged, readManifest } from './manifest.ts';
import { PieceWriter } from './pieces.ts';
import type { LoadPiece } from './restore.ts';
import { restoreArchive, restoreSnapshot } from './restore.ts';
import { storePieces } from './save.ts';

/** The one top-level entry of a checkpoint that is an archive. */
const ARCHIVE_ROOT = 'checkpoint';
/** The pieces of so many dropped saves stay, for the next to build on. */
const KEPT_DROPPED_SAVES = 2;

/** A later attempt has begun, so this pod is presumed dead. */
class Superseded extends Error {
  constructor() {
    super('a later attempt has taken the checkpoint over');
  }
}

/** The files that a volume has kept from an earlier pod: their count, and their latest time in seconds. */
export interface Outlived {
  files: number;
  newest: number;
}

/** One attempt's hold on its step's folder. It saves only while its claim is the last one there. */
export class Series {
  readonly description: string;
  /** The time of day of the checkpoint that the next attempt would get: 0 for none, and -1 if it is not known. */
  savedMs = 0;
  private readonly store: CheckpointStore;
  private readonly place: CheckpointPlace;
  private readonly artifact: string;
  private readonly options: WriteOptions;
  private readonly log: Log;
  private own = '';
  private saves = 0;
  /** The hashes of the pieces that need not be sent. */
  private stored = new Set<string>();
  /** The save that the emissary's KEPT files are in. */
  private base: { manifest: Manifest; generation: number } | undefined;
  /** 0 if every generation was passed over, and undefined if the files came from none. */
  private restoredGeneration: number | undefined;
  /** By the names of manifests. */
  private readonly piecesOf = new Map<string, Piece[]>();
  private dropped: Piece[][] = [];

  constructor(
    store: CheckpointStore,
    place: CheckpointPlace,
    artifact: string,
    options: WriteOptions,
    log: Log,
  ) {
    this.store = store;
    this.place = place;
    this.artifact = artifact;
    this.options = options;
    this.log = log;
    this.description = store.describe(place.folder);
  }

  /** From now on no earlier attempt saves. */
  async claim(): Promise<void> {
    const run = ((await listFolder(this.store, this.place.folder)).records.at(-1)?.run ?? 0) + 1;
    this.own = `${digits(run, 8)}-${digits(this.place.node, 10)}`;
    await this.write(`${this.own}.claim`, bytesOf(), 0);
    const { pointer } = this.place;
    if (pointer === undefined) return;
    await this.store
      .write(pointer, bytesOf(), { size: 0, isExact: true }, this.options)
      .catch((error: unknown) => this.warn("Artifact GC won't find the checkpoint", error));
  }

  /** Gives the best generation that is whole, unless the volume's own files are as new. */
  async restore(outlived: Outlived, sink: RestoreSink): Promise<RestoreEnd> {
    const { records, pieces } = await this.list();
    this.stored = new Set(pieces.keys());
    const all = [...this.place.archives.filter(({ kind }) => kind === 'tgz'), ...records];
    const saves = orderOfTrying(all);
    if (saves[0] !== generationsOf(all)[0]) {
      this.warn(
        'passed over the newest checkpoint',
        'an attempt failed with its files as they were restored',
      );
      if (saves.length === 0) this.restoredGeneration = 0;
    }
    let firstDamage: unknown;
    for (const save of saves) {
      try {
        return await this.restoreOne(save, pieces, outlived, sink);
      } catch (cause) {
        // An earlier attempt that still runs may have replaced it just now.
        const isGone =
          save.kind === 'manifest' &&
          !(await this.list()).records.some(({ key }) => key === save.key);
        if (isGone) return this.restore(outlived, sink);
        const error = new Error(`${this.store.describe(save.key)}: ${messageOf(cause)}`, { cause });
        if (!(cause instanceof Damaged)) throw error;
        this.warn('passed over a damaged checkpoint', error);
        firstDamage ??= error;
      }
    }
    if (firstDamage) throw firstDamage;
    this.log.info('found no checkpoint', { artifact: this.artifact, location: this.description });
    return { outcome: NOTHING_RESTORED, savedMs: 0 };
  }

  /** Stores one save as the newest checkpoint, or throws. Gives what is to follow once the emissary knows of it. */
  async add(messages: Bytes): Promise<() => Promise<void>> {
    using meter = new Meter(this.log, 'saving', this.artifact);
    await this.listOwn();
    await using writer = new PieceWriter({
      has: (hash) => this.stored.has(hash),
      onSpared: (count) => (meter.total = (meter.total ?? count) - count),
      put: async ({ hash, size }, bytes) => {
        await this.write(`${hash}.piece`, bytes, size, meter.add);
        this.stored.add(hash);
      },
    });
    try {
      const onSurvey = ({ bytes }: { bytes: number }): void => void (meter.total = bytes);
      const { manifest, isNewGeneration } = await storePieces(
        messages,
        this.base?.manifest,
        writer,
        onSurvey,
      );
      const { records } = await this.listOwn();
      const lacking = manifest.pieces.find(({ hash }) => !this.stored.has(hash));
      if (lacking) throw new Error(`its piece ${lacking.hash} has gone from the store`);
      const next =
        Math.max(
          this.place.archives.length > 0 ? 1 : 0,
          ...generationsOf(records).map((each) => each.generation),
        ) + 1;
      const generation = isNewGeneration ? next : (this.base?.generation ?? next);
      const name = `${this.own}-${digits(++this.saves, 8)}-${digits(generation, 8)}.manifest`;
      await this.write(name, bytesOf(manifest.bytes), manifest.bytes.length);
      this.piecesOf.set(name, manifest.pieces);
      this.savedMs = manifest.savedMs;
      meter.summarize('saved', this.description);
      return () => {
        this.base = { manifest, generation };
        this.dropped = [];
        return this.prune();
      };
    } catch (error) {
      this.dropped = [writer.pieces, ...this.dropped].slice(0, KEPT_DROPPED_SAVES);
      throw error;
    }
  }

  /** Deletes the generations that are not kept, and the pieces that nothing names. It never throws. */
  async prune(): Promise<void> {
    try {
      const { records, pieces } = await this.listOwn();
      const { archives } = this.place;
      const kept = generationsOf([...archives, ...records]);
      const named = new Set(this.dropped.flat().map(({ hash }) => hash));
      for (const save of kept)
        for (const { hash } of await this.piecesNamedBy(save)) named.add(hash);
      const isOld = (record: Recorded): boolean =>
        record.kind === 'failed'
          ? record.generation > 0 &&
            !kept.some(({ generation }) => generation === record.generation)
          : record.kind !== 'claim' && !kept.includes(record);
      await removeAll(this.store, records.filter(isOld));
      for (const { name } of records.filter(isOld)) this.piecesOf.delete(name);
      if (!kept.some(({ kind }) => kind === 'tgz')) await removeAll(this.store, archives.splice(0));
      const unnamed = [...pieces].filter(([hash]) => !named.has(hash));
      for (const [hash] of unnamed) this.stored.delete(hash);
      await removeAll(
        this.store,
        unnamed.map(([, member]) => member),
      );
    } catch (error) {
      if (!(error instanceof Superseded)) this.warn('failed to delete an old checkpoint', error);
    }
  }

  /** The command has failed with the files as they were restored, so the next attempt gets others. */
  async noteFailure(): Promise<void> {
    if (this.restoredGeneration === undefined) return;
    await this.write(`${this.own}-${digits(this.restoredGeneration, 8)}.failed`, bytesOf(), 0);
  }

  /** Leaves nothing, unless a later attempt has begun. `store` is ours, with a signal of its own. */
  async clear(store: CheckpointStore): Promise<void> {
    const { folder, archives, pointer } = this.place;
    const contents = await listFolder(store, folder);
    if (lastClaim(contents)?.name !== `${this.own}.claim`) return;
    await removeAll(store, archives);
    await clearFolder(store, contents);
    if (pointer !== undefined) await removeAll(store, [{ key: pointer }]);
  }

  private async restoreOne(
    save: Recorded,
    pieces: Map<string, Member>,
    outlived: Outlived,
    sink: RestoreSink,
  ): Promise<RestoreEnd> {
    const fields = { artifact: this.artifact, location: this.store.describe(save.key) };
    const manifest = save.kind === 'manifest' ? await this.loadManifest(save) : undefined;
    const { savedMs = -1, newest = 0, files = 0 } = manifest ?? {};
    if (
      outlived.files > 0 &&
      (outlived.newest > newest || (outlived.newest === newest && outlived.files >= files))
    ) {
      this.log.info('left the path as it is, since its files are as new as the checkpoint', fields);
      return { outcome: NOTHING_RESTORED, savedMs };
    }
    const startedAt = performance.now();
    if (manifest === undefined) {
      await this.store.load(save, ({ read }) => restoreArchive(read(), ARCHIVE_ROOT, sink));
    } else {
      const load: LoadPiece = async ({ hash }, use) => {
        const member = pieces.get(hash);
        if (member === undefined) throw new Damaged(`its piece ${hash} is missing`);
        // Until it has proved whole, a save must not count on it.
        this.stored.delete(hash);
        await this.store.load(member, ({ read }) => use(read()));
        this.stored.add(hash);
      };
      await restoreSnapshot(manifest, load, Math.ceil(this.store.concurrency / 4), sink);
      this.base = { manifest, generation: save.generation };
    }
    this.restoredGeneration = save.generation;
    this.log.info('restored a checkpoint', {
      ...fields,
      took: `${((performance.now() - startedAt) / 1000).toFixed(2)}s`,
    });
    return { outcome: manifest ? SNAPSHOT_RESTORED : ARCHIVE_RESTORED, savedMs };
  }

  private async piecesNamedBy(save: Recorded): Promise<Piece[]> {
    if (save.kind !== 'manifest') return [];
    try {
      return this.piecesOf.get(save.name) ?? (await this.loadManifest(save)).pieces;
    } catch (error) {
      if (error instanceof Damaged) return [];
      throw error;
    }
  }

  private async loadManifest(save: Recorded): Promise<Manifest> {
    const bytes = await this.store.load(save, ({ read }) =>
      Array.fromAsync(read(), (chunk) => Buffer.from(chunk)),
    );
    const manifest = await readManifest(Buffer.concat(bytes));
    this.piecesOf.set(save.name, manifest.pieces);
    return manifest;
  }

  /** Throws unless our claim is the last. */
  private async listOwn(): Promise<Contents> {
    const contents = await this.list();
    const claim = lastClaim(contents);
    if (claim === undefined && generationsOf(contents.records).length > 0) {
      // A lifecycle rule has taken it for old.
      await this.write(`${this.own}.claim`, bytesOf(), 0);
    } else if (claim?.name !== `${this.own}.claim`) {
      // Without a claim, a later attempt has succeeded, and the pieces are those that we sent since.
      if (claim === undefined) await clearFolder(this.store, contents);
      throw new Superseded();
    }
    for (const hash of this.stored) if (!contents.pieces.has(hash)) this.stored.delete(hash);
    return contents;
  }

  private list(): Promise<Contents> {
    return listFolder(this.store, this.place.folder);
  }

  private write(
    name: string,
    bytes: Bytes,
    size: number,
    onStored?: (count: number) => void,
  ): Promise<void> {
    const key = memberKey(this.place.folder, name);
    return this.store.write(key, bytes, { size, isExact: true }, { ...this.options, onStored });
  }

  private warn(message: string, error: unknown): void {
    this.log.warn(message, { artifact: this.artifact, error: messageOf(error) });
  }
}
