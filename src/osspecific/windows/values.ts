// How values cross to the addon and back, and how synchronous code waits.
import { resolve } from 'node:path/win32';
import type { Syscalls } from './syscalls.ts';

export function wide(text: string): Buffer {
  return Buffer.from(`${text}\0`, 'utf16le');
}

export function widePath(path: string): Buffer {
  return wide(resolve(path));
}

/** A handle has 32 bits that count. */
export function packHandles(handles: number[]): Buffer {
  const packed = Buffer.alloc(8 * handles.length);
  handles.forEach((handle, at) => {
    packed.writeInt32LE(handle, 8 * at);
    packed.writeInt32LE(handle < 0 ? -1 : 0, 8 * at + 4);
  });
  return packed;
}

export function int64At(bytes: Buffer, offset: number): number {
  return bytes.readUInt32LE(offset) + bytes.readInt32LE(offset + 4) * 2 ** 32;
}

/** The text that `fill` puts in a buffer. Empty if it fails. */
export function textFrom(fill: (into: Buffer) => number): string {
  const bytes = Buffer.alloc(4096);
  return bytes.toString('utf16le', 0, Math.max(0, fill(bytes)));
}

export function isSignalled(sys: Syscalls, handle: number, withinMs = 0): boolean {
  return sys.waitForAny(packHandles([handle]), withinMs) === 1;
}

export function pause(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Gives `result`, unless it is a failure. */
export function check(sys: Syscalls, doing: string, result: number): number {
  if (result >= 0) return result;
  throw new Error(`failed to ${doing}: ${errorText(sys, result)}`);
}

export function errorText(sys: Syscalls, result: number): string {
  const reason = textFrom((into) => sys.describeError(-result, into)).replace(/\.?\s*$/, '');
  return `${reason.replace(/%1/, 'it')} (Windows error ${-result})`;
}
