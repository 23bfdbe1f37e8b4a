// A checkpoint or a cache travels between the emissary and `wait` as messages, each a small file that
// its reader removes. So it needs no pipe, and a few MiB of the shared volume at any size.
//
// | Message   | From the emissary                               | From `wait`                |
// | --------- | ----------------------------------------------- | -------------------------- |
// | PART      | Bytes of its request, or of a save              | Frames to restore          |
// | LAST      | The last of those bytes                         | The last of those frames   |
// | FAILED    | It gives this request or save up                | The restore or save failed |
// | STORED    |                                                 | The save is in the store   |
// | NOTE      | Why no save has gone through for a while        |                            |
// | UNCHANGED | The command failed with the files as restored   |                            |
//
// The emissary begins with a request, which `wait` answers with the restore. Each save then ends with
// one LAST or FAILED from the emissary, and one STORED or FAILED from `wait`. An empty file, which
// needs no space, is a FAILED too.
import { closeSync, readSync } from 'node:fs';
import type { Beneath } from '../../osspecific/beneath.ts';
import { sharedVolume } from '../../osspecific/beneath.ts';
import type { Paths } from '../../pod/paths.ts';

export const NONE = 0;
export const PART = 1;
export const LAST = 2;
export const FAILED = 3;
export const STORED = 4;
export const NOTE = 5;
export const UNCHANGED = 6;

const PAYLOAD_BYTES = 1024 * 1024;
const FULL = "the pod's shared volume is full";
const MOST_UNREAD = 8;
const SHORTEST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 100;

/** One side's end of both directions, for the output artifact at `index`. No call waits. */
export class Queue {
  /** Of the message that `receive` gave last. Valid until the next. */
  payload: Buffer = Buffer.alloc(0);
  readonly folder: string;
  private readonly shared: Beneath;
  private readonly outgoing: string;
  private readonly incoming: string;
  private readonly inBuffer: Buffer = Buffer.alloc(1 + PAYLOAD_BYTES);
  private readonly outBuffer: Buffer = Buffer.alloc(1 + PAYLOAD_BYTES);
  private sent = 0;
  private received = 0;
  private movedAt: number = performance.now();

  constructor(paths: Paths, index: number, side: 'emissary' | 'wait') {
    const folder = `${paths.shared}/checkpoints/${index}`;
    this.folder = folder;
    this.shared = sharedVolume(paths);
    this.outgoing = `${folder}/${side}-`;
    this.incoming = `${folder}/${side === 'wait' ? 'emissary' : 'wait'}-`;
    this.shared.makeFolder(folder);
  }

  /** Where the payload of the next message is put together. */
  draft(): Buffer {
    return this.outBuffer.subarray(1);
  }

  /** Whether the other side keeps up. Only a PART needs to wait for this. */
  hasRoom(): boolean {
    return !this.shared.has(`${this.outgoing}${this.sent - MOST_UNREAD}`);
  }

  /** Sends the first `size` bytes of the draft. Throws if the volume is full. */
  send(type: number, size: number): void {
    this.outBuffer.writeUInt8(type, 0);
    this.shared.publish(
      `${this.outgoing}${this.sent}`,
      this.outBuffer.subarray(0, 1 + size),
      0o644,
    );
    this.sent++;
    this.movedAt = performance.now();
  }

  /** Says whether the volume had room. */
  tell(type: number, text: string): boolean {
    try {
      this.send(type, Buffer.from(text).copy(this.outBuffer, 1));
      return true;
    } catch {
      return false;
    }
  }

  fail(cause: string): void {
    if (!this.tell(FAILED, cause) && this.shared.mark(`${this.outgoing}${this.sent}`)) this.sent++;
  }

  /** The type of the next message, or NONE. */
  receive(): number {
    const file = `${this.incoming}${this.received}`;
    if (!this.shared.has(file)) return NONE;
    const fd = this.shared.open(file);
    let size = 0;
    try {
      size = readSync(fd, this.inBuffer, 0, this.inBuffer.length, 0);
    } finally {
      closeSync(fd);
    }
    this.shared.remove(file);
    this.received++;
    this.movedAt = performance.now();
    this.payload = size > 0 ? this.inBuffer.subarray(1, size) : Buffer.from(FULL);
    return size > 0 ? this.inBuffer.readUInt8(0) : FAILED;
  }

  /** How long to wait before looking again. Watches don't cross between containers everywhere. */
  pauseMs(): number {
    const idleMs = performance.now() - this.movedAt;
    return Math.min(Math.max(idleMs / 4, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
  }
}
