import type { Command, Launch, Observed, Stream } from '../host.ts';
import { STDERR, STDOUT, STILL_RUNNING } from '../host.ts';
import { SIGWINCH } from '../signals.ts';
import type { Children } from './children.ts';
import { OWN_GROUP, OWN_TERMINAL } from './children.ts';
import { explainFailedStart } from './locate.ts';
import { isInherited, reopenWithoutBlocking } from './streams.ts';
import {
  sys_close,
  sys_copy_window_size,
  sys_descriptor_mode,
  sys_enter_raw_mode,
  sys_is_terminal,
  sys_leave_raw_mode,
  sys_open_terminal,
  sys_pipe,
} from './syscalls.ts';
import { check, fileType, S_IFIFO } from './values.ts';

const STDIN = 0;

/** What the command gets as descriptors 0 to 2, and what we copy on its behalf. */
interface Wiring {
  stdio: number[];
  streams: Stream[];
  /** Our side of the command's terminal, or -1. */
  terminal: number;
}

export function startCommand(children: Children, launch: Launch, observed: Observed): Command {
  const wiring = sys_is_terminal(STDIN) === 1 ? wireTerminal() : wirePipes(observed);
  const hasTerminal = wiring.terminal >= 0;
  const flags = hasTerminal ? OWN_TERMINAL : OWN_GROUP;
  const pid = children.spawn(launch.program, launch.argv, wiring.stdio, flags);
  closeOwn(wiring.stdio);
  if (pid < 0) {
    closeOwn(wiring.streams.map((stream) => stream.from));
    throw explainFailedStart(launch.program, pid);
  }
  if (hasTerminal) sys_enter_raw_mode(STDIN);
  return {
    streams: wiring.streams,
    signal: (signal) => {
      if (children.exitCode() !== STILL_RUNNING) return;
      if (hasTerminal && signal === SIGWINCH) sys_copy_window_size(STDIN, wiring.terminal);
      else children.signal(signal);
    },
    exitCode: () => children.exitCode(),
    wasSignalled: () => children.wasSignalled,
    hasDescendants: () => children.reap(),
    release: () => {
      if (hasTerminal) sys_leave_raw_mode(STDIN);
    },
  };
}

function wireTerminal(): Wiring {
  const ends = Buffer.alloc(8);
  check('open a terminal', sys_open_terminal(ends));
  const ours = ends.readInt32LE(0);
  const theirs = ends.readInt32LE(4);
  sys_copy_window_size(STDIN, ours);
  const streams: Stream[] = [
    { kind: 'stdin', from: STDIN, to: ours },
    { kind: 'stdout', from: ours, to: logEnd(STDOUT) },
  ];
  return { stdio: [theirs, theirs, theirs], streams, terminal: ours };
}

/** A container's own pipes are handed on as they are, so that output costs us nothing. */
function wirePipes(observed: Observed): Wiring {
  const streams: Stream[] = [];
  const wire = (fd: number, isObserved: boolean): number => {
    if (!isObserved && fileType(sys_descriptor_mode(fd)) === S_IFIFO) return fd;
    const ends = Buffer.alloc(8);
    check('make a pipe', sys_pipe(ends));
    const kind = fd === STDOUT ? 'stdout' : 'stderr';
    streams.push({ kind, from: ends.readInt32LE(0), to: logEnd(fd) });
    return ends.readInt32LE(4);
  };
  const stdio = [STDIN, wire(STDOUT, observed.stdout), wire(STDERR, observed.stderr)];
  return { stdio, streams, terminal: -1 };
}

const logEnds = new Map<number, number>();

/** Opened once, however many attempts there are. */
function logEnd(fd: number): number {
  const end = logEnds.get(fd) ?? reopenWithoutBlocking(fd);
  logEnds.set(fd, end);
  return end;
}

function closeOwn(fds: number[]): void {
  for (const fd of new Set<number>(fds)) if (!isInherited(fd)) sys_close(fd);
}
