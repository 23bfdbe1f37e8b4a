import { SIGKILL, SIGTERM, SIGURG } from '../signals.ts';
import { descendantsOf, listProcesses } from './process-table.ts';
import { sys_queue_signal, sys_read, sys_signal_source } from './syscalls.ts';
import { check } from './values.ts';

/** A SIGTERM that a descendant sent. It is the command's own affair, and no order to end the step. */
export const INNER_SIGTERM = -SIGTERM;

// The layout of struct signalfd_siginfo.
const RECORD_BYTES = 128;
const SENDER_OFFSET = 12;
/** gVisor before 2026-04 gives a queued signal's value in the first of these, which is otherwise 0. */
const VALUE_OFFSETS = [40, 44];

/** Signals are blocked from the program's first instruction, so none is lost before this opens. */
export function openSignalSource(): number {
  return check('listen for signals', sys_signal_source());
}

/** The signals that have arrived. A request to kill reads as SIGKILL. */
export function takeSignals(source: number): number[] {
  const signals: number[] = [];
  const record = Buffer.alloc(RECORD_BYTES);
  while (sys_read(source, record) === RECORD_BYTES) {
    const signal = record.readInt32LE(0);
    // Our own writes raise SIGPIPE and SIGXFSZ, which are not the command's business.
    const sender = record.readInt32LE(SENDER_OFFSET);
    if (sender === process.pid) continue;
    const isInner =
      signal === SIGTERM &&
      sender > 0 &&
      descendantsOf(process.pid, listProcesses()).includes(sender);
    const isRequest =
      signal === SIGURG && VALUE_OFFSETS.some((at) => record.readInt32LE(at) === SIGKILL);
    signals.push(isRequest ? SIGKILL : isInner ? INNER_SIGTERM : signal);
  }
  return signals;
}

/**
 * Linux drops a SIGKILL sent to PID 1 from inside, and a real one would lose the outputs.
 * SIGURG carries the request, since the contract never forwards it.
 */
export function requestKill(pid: number): number {
  return sys_queue_signal(pid, SIGURG, SIGKILL);
}
