import { quote } from '../base/errors.ts';
import { parseInteger } from '../base/numbers.ts';
import { parseSignal, signalName } from '../osspecific/signals.ts';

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

export function describeKill(pid: number, signal: number): string {
  return `killing ${pid} with ${signalName(signal)}`;
}
