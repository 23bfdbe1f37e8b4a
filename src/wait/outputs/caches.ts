import { createHash } from 'node:crypto';
import type { CacheEntry } from '../../artifacts/cache/cache.ts';
import {
  chooseEntry,
  listEntries,
  newEntryKey,
  pruneEntries,
} from '../../artifacts/cache/cache.ts';
import type { CheckpointStore } from '../../artifacts/checkpoint/folder.ts';
import { restoreArchive } from '../../artifacts/checkpoint/restore.ts';
import type { Destination } from '../../artifacts/save/destination.ts';
import { saveTree } from '../../artifacts/save/save.ts';
import { messageOf } from '../../base/errors.ts';
import { field, textOf } from '../../base/json.ts';
import type { Phase } from '../../channel/life.ts';
import {
  ARCHIVE_RESTORED,
  NOTHING_RESTORED,
  OTHER_ENTRY_RESTORED,
} from '../../handover/checkpoint/frames.ts';
import type { RestoreSink } from '../../handover/checkpoint/receive.ts';
import { QueueReceiver } from '../../handover/checkpoint/receive.ts';
import { containerSpec } from '../../pod/container.ts';
import { MAIN } from '../../pod/template.ts';
import { settingsOf } from '../../stores/settings.ts';
import { decodeTree } from '../../tree/decoder.ts';
import type { Bytes } from '../../tree/item.ts';
import type { Step } from '../step.ts';
import { openListable } from './listable.ts';
import type { OutputContext } from './output.ts';
import type { ArtifactPlan } from './plans.ts';

const PACKING = { format: 'tar', level: 1, root: 'cache' } as const;
/** A cache only saves time, so a store that is down is not waited for long. */
const RETRY_MS = 3000;
const SILENCE_MS = 10_000;

/** Restores one cache, and stores it anew after a success. No call throws, and no fault of the store fails the step. */
export class Cache {
  private readonly step: Step;
  private readonly plan: ArtifactPlan;
  private readonly admit: OutputContext['admit'];
  private readonly needless = new AbortController();
  private readonly silence = new AbortController();
  private readonly succeeded = Promise.withResolvers<boolean>();
  private readonly running: Promise<void>;
  private hash = '';
  /** Undefined unless the store has answered. */
  private store: CheckpointStore | undefined;
  /** Those of the first folder, at the start. */
  private known: CacheEntry[] = [];

  /** `isOver` says that the emissary sends no more. */
  constructor(
    step: Step,
    plan: ArtifactPlan,
    admit: OutputContext['admit'],
    isOver: () => boolean,
  ) {
    this.step = step;
    this.plan = plan;
    this.admit = admit;
    this.running = this.run(() => this.needless.signal.aborted || isOver()).catch((error) =>
      this.warn('failed to save a cache', error),
    );
  }

  finish(main: Phase, hasSucceeded: boolean): Promise<void> {
    if (main !== 'exited') this.needless.abort();
    this.succeeded.resolve(hasSucceeded);
    return this.running;
  }

  private async run(isOver: () => boolean): Promise<void> {
    const receiver = new QueueReceiver(this.step.paths, this.plan.index, isOver);
    await receiver.restore(async (sink) => {
      const image = textOf(field(containerSpec(this.step.template, MAIN), 'image'));
      const hash = createHash('sha256').update(`${image}\0${process.platform}/${process.arch}\0`);
      for await (const bytes of receiver.request()) hash.update(bytes);
      this.hash = hash.digest('hex');
      const outcome = await this.restore(sink).catch((error: unknown) => {
        this.warn('failed to load a cache, which counts as a miss', error);
        return NOTHING_RESTORED;
      });
      return { outcome, savedMs: 0 };
    });
    // In a containerSet, `main` may succeed before another member fails.
    const mayWrite = await this.succeeded.promise;
    await receiver.serve({
      save: async (messages) => {
        if (!mayWrite || this.store === undefined)
          throw new Error('the step has failed, or the store is down');
        await this.save(this.store, messages);
      },
      onFailure: (error) => this.warn('the cache was not saved', error),
    });
  }

  /** Gives one of the outcomes in frames.ts. */
  private async restore(sink: RestoreSink): Promise<number> {
    const { step, plan } = this;
    const settings = settingsOf(step.stores);
    const context = {
      ...step.stores,
      settings: { ...settings, retryMs: Math.min(settings.retryMs, RETRY_MS) },
      signal: AbortSignal.any([this.needless.signal, this.silence.signal]),
    };
    const store = await this.promptly(openListable(step, plan.place, 'caches', context));
    const list = (): Promise<CacheEntry[][]> =>
      this.promptly(
        Promise.all(plan.options.cache.map((folder) => listEntries(store, folder, plan.name))),
      );
    let folders = await list();
    this.store = store;
    for (let entry; (entry = chooseEntry(folders, this.hash));) {
      this.known = folders[0] ?? [];
      const { key, hash } = entry;
      try {
        await store.load(entry, ({ read }) =>
          restoreArchive(this.watched(read()), PACKING.root, sink),
        );
      } catch (cause) {
        // Another step may have replaced it just now.
        folders = await list();
        if (!folders.flat().some((each) => each.key === key)) continue;
        throw new Error(`${store.describe(key)}: ${messageOf(cause)}`, { cause });
      }
      const fields = {
        artifact: plan.name,
        location: store.describe(key),
        match: hash === this.hash ? 'hit' : 'partial',
      };
      step.log.info('restored a cache', fields);
      return hash === this.hash ? ARCHIVE_RESTORED : OTHER_ENTRY_RESTORED;
    }
    step.log.info('found no entry of a cache', { artifact: plan.name });
    return NOTHING_RESTORED;
  }

  private async save(store: CheckpointStore, messages: Bytes): Promise<void> {
    const { name, options, storeOptions } = this.plan;
    const [folder = ''] = options.cache;
    const list = (): Promise<CacheEntry[]> => this.promptly(listEntries(store, folder, name));
    await using tree = await decodeTree(messages);
    if (tree.isFolder && tree.survey.entries === 1) throw new Error('the folder is empty');
    const entries = await list();
    const isKnown = ({ key }: CacheEntry): boolean => this.known.some((each) => each.key === key);
    if (entries.some((entry) => entry.hash === this.hash && !isKnown(entry))) {
      throw new Error('another step has stored this entry meanwhile');
    }
    const key = newEntryKey(folder, name, this.hash, entries);
    const destination: Destination = {
      description: store.describe(key),
      writeFile: (bytes, expected) =>
        store.write(key, bytes, expected, { tags: storeOptions.tags }),
      writeFolder: () => Promise.reject(new Error('a cache is always an archive')),
    };
    using _room = await this.admit(tree.survey);
    await saveTree(tree, destination, PACKING, {
      name,
      log: this.step.log,
      tolerates: [],
      isLast: true,
    });
    await list()
      .then((all) => this.promptly(pruneEntries(store, all, options.cacheKeep)))
      .catch((error: unknown) => this.warn("failed to delete a cache's old entries", error));
  }

  /** Only the time that is spent waiting for the store counts. */
  private async *watched(bytes: Bytes): Bytes {
    const chunks = bytes[Symbol.asyncIterator]();
    for (let next; !(next = await this.promptly(chunks.next())).done;) yield next.value;
  }

  /** If the store is silent for too long, it is given up for good. */
  private async promptly<T>(work: Promise<T>): Promise<T> {
    const giveUp = (): void =>
      this.silence.abort(new Error(`the store did not answer for ${SILENCE_MS / 1000} s`));
    using _timer = setTimeout(giveUp, SILENCE_MS);
    return await work;
  }

  private warn(message: string, error: unknown): void {
    this.step.log.warn(message, { artifact: this.plan.name, error: messageOf(error) });
  }
}
