import { sharedVolume } from '../osspecific/beneath.ts';
import { requestSignal } from '../osspecific/signal-requests.ts';
import { SIGKILL, signalName } from '../osspecific/signals.ts';
import type { Place } from '../osspecific/platform.ts';
import { EVENT_OF_SIGNAL } from '../osspecific/windows/console-events.ts';
import type { ProcessAccess } from '../osspecific/windows/find-executor.ts';
import { findExecutor } from '../osspecific/windows/find-executor.ts';
import { probe, raiseEvent, terminate } from '../osspecific/windows/processes.ts';
import { recordedPids } from '../osspecific/windows/records.ts';
import type { Syscalls } from '../osspecific/windows/syscalls.ts';
import { check } from '../osspecific/windows/values.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import { containerFolder } from '../pod/paths.ts';
import { namelessContainer } from '../pod/template.ts';
import type { KillOrder } from './order.ts';
import { describeKill, EXECUTOR_PID, noteOrder } from './order.ts';

/** Signal 0 only asks whether the process is there. */
export function killOnWindows(order: KillOrder, place: Place, access: ProcessAccess): void {
  const { signal } = order;
  if (signal !== 0 && signal !== SIGKILL && !EVENT_OF_SIGNAL.has(signal)) {
    throw new Error(`${signalName(signal)} has no counterpart on Windows`);
  }
  const pid = order.pid === EXECUTOR_PID ? findExecutor(place, access) : order.pid;
  const isExecutor = order.pid === EXECUTOR_PID || recordedPids(place, access.signs).includes(pid);
  // First, because we end with the container.
  console.log(describeKill(pid, signal));
  noteOrder(order, place.paths);
  const isRequested = isExecutor && signal !== 0 && request(place, pid, signal);
  if (!isRequested) send(access.loadSyscalls(), pid, signal);
}

/** A request is kept for an executor that has only just started, which an event would end. */
function request({ paths, container: named }: Place, pid: number, signal: number): boolean {
  const container = named === '' ? namelessContainer(pid) : named;
  sharedVolume(paths).makeFolder(containerFolder(paths, container));
  if (requestSignal(paths, container, signal)) return true;
  // To end the executor would lose the step's outputs.
  if (signal === SIGKILL)
    throw new Error(`failed to write to ${containerFolder(paths, container)}`);
  return false;
}

function send(sys: Syscalls, pid: number, signal: number): void {
  const event = EVENT_OF_SIGNAL.get(signal);
  const doing = `send ${signalName(signal)} to process ${pid}`;
  if (event !== undefined) check(sys, doing, raiseEvent(sys, pid, event));
  else if (signal === SIGKILL) check(sys, doing, terminate(sys, pid, exitCodeOfSignal(SIGKILL)));
  else check(sys, doing, probe(sys, pid));
}
