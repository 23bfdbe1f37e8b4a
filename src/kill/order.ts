import { quote } from '../base/errors.ts';
import { parseInteger } from '../base/numbers.ts';
import { leaveNote, STOP_ORDER } from '../channel/notes.ts';
import { parseSignal, SIGKILL, signalName, SIGTERM } from '../osspecific/signals.ts';
import type { Paths } from '../pod/paths.ts';

/** To the controller, PID 1 is the container's executor, whatever its real number. */
export const EXECUTOR_PID = 1;

export interface KillOrder {
  signal: number;
  pid: number;
}

export function parseKillOrder(signal: string, pid: string): KillOrder {
  const order = { signal: parseSignal(signal), pid: parseInteger(pid) };
  // 0 and negative numbers would name whole groups of processes.
  if (!(order.pid > 0 && order.pid < 2 ** 31)) {
    throw new Error(`PID: ${quote(pid)} is not a process ID`);
  }
  return order;
}

/** Comes before the signal, so that the step can tell a stop from an eviction. */
export function noteOrder(order: KillOrder, paths: Paths): void {
  const isEnding = order.signal === SIGTERM || order.signal === SIGKILL;
  if (order.pid === EXECUTOR_PID && isEnding)
    leaveNote(paths, STOP_ORDER, signalName(order.signal));
}

export function describeKill(pid: number, signal: number): string {
  return `killing ${pid} with ${signalName(signal)}`;
}
