import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import type { Command, Files, Host, Launch, LifeSigns, Observed, Stream, Wake } from '../host.ts';
import { STDERR, STDOUT } from '../host.ts';
import type { Place } from '../platform.ts';
import { SIGTERM } from '../signals.ts';
import { jobAccounts } from './accounts.ts';
import { KEYBOARD_EVENTS, STOP_EVENTS } from './console-events.ts';
import { locate } from './locate.ts';
import { recordSelf } from './records.ts';
import { Streams } from './streams.ts';
import type { Syscalls } from './syscalls.ts';
import type { KillTree } from './tree.ts';
import { Tree } from './tree.ts';
import { check, isSignalled, packHandles, widePath } from './values.ts';

/** What the Node program and the shim each bring. */
export interface Means {
  sys: Syscalls;
  signs: LifeSigns;
  files: Files;
  link: (target: string, path: string) => void;
  setTime: (path: string, seconds: number) => void;
  killTree: KillTree;
}

/** One wait takes 64 handles. Further folders are only looked at. */
const MOST_WATCHES = 56;
/** A job that has become empty signals nothing. */
const WIND_DOWN_LOOK_MS = 20;

export function createWindowsHost(means: Means, place: Place): Host {
  const sys = means.sys;
  // The command shares our console, so it gets Ctrl-C without our help.
  const events = sys.catchConsoleEvents(STOP_EVENTS | KEYBOARD_EVENTS);
  check(sys, 'listen for console events', events);
  recordSelf(place, means.signs);
  const streams = new Streams(sys);
  const trees: Tree[] = [];
  let running: Tree | undefined;
  let watches: number[] = [];

  const sleep = (reads: number[], writes: number[], timeoutMs: number): Wake => {
    const handles = [events, ...streams.readiness(reads, writes), ...watches];
    let limitMs = Math.ceil(timeoutMs);
    if (running?.hasLeaderEnded() && running.isWindingDown()) {
      limitMs = Math.min(limitMs, WIND_DOWN_LOOK_MS);
    } else if (running) handles.push(running.handle);
    check(sys, 'wait for the command', sys.waitForAny(packHandles(handles), limitMs));
    const changed = watches.filter((watch) => isSignalled(sys, watch));
    const lost = changed.filter((watch) => sys.watchAgain(watch) < 0);
    watches = watches.filter((watch) => !lost.includes(watch));
    const signals = sys.takeConsoleEvents() & STOP_EVENTS ? [SIGTERM] : [];
    return { signals, filesChanged: changed.length > 0 };
  };

  const start = (launch: Launch, observed: Observed): Command => {
    const { tree, copied } = startTree(means, streams, launch, observed);
    trees.push(tree);
    running = tree;
    return {
      streams: copied,
      signal: (signal) => tree.signal(signal),
      exitCode: () => {
        const code = tree.exitCode();
        // An ended process stays signalled, and would end every later sleep.
        if (code >= 0 && running === tree) running = undefined;
        return code;
      },
      hasDescendants: () => tree.members().length > 0,
      wasSignalled: () => tree.exitCode() === exitCodeOfSignal(SIGTERM),
      release: () => {},
    };
  };

  return {
    signs: means.signs,
    files: means.files,
    accounts: () => jobAccounts(trees),
    setTime: means.setTime,
    prepareSign: () => 0,
    watch: (folder) => {
      const watch = watches.length < MOST_WATCHES ? sys.watchFolder(widePath(folder)) : -1;
      if (watch >= 0) watches.push(watch);
    },
    sleep,
    read: (pipe, into) => streams.read(pipe, into),
    write: (fd, data) => streams.write(fd, data),
    close: (pipe) => void sys.closePipe(pipe),
    locate: (request) => locate(request, place.env),
    start,
    killDescendants: () => trees.forEach((tree) => tree.kill()),
    mayDescendantsServeFiles: () => false,
    link: means.link,
  };
}

/** The container's own handles are handed on as they are, so that output costs us nothing. */
function startTree(
  { sys, killTree }: Means,
  streams: Streams,
  launch: Launch,
  observed: Observed,
): { tree: Tree; copied: Stream[] } {
  const stdio = [0, STDOUT, STDERR].map((fd) => sys.standardHandle(fd));
  const copied: Stream[] = [];
  const writeEnds: number[] = [];
  try {
    for (let fd = STDOUT; fd <= STDERR; fd++) {
      if (!(fd === STDOUT ? observed.stdout : observed.stderr)) continue;
      const { ours, theirs } = streams.openPipe(fd);
      copied.push({ kind: fd === STDOUT ? 'stdout' : 'stderr', from: ours, to: fd });
      writeEnds.push(theirs);
      stdio[fd] = theirs;
    }
    return { tree: new Tree(sys, launch, stdio, killTree), copied };
  } catch (error) {
    for (const stream of copied) sys.closePipe(stream.from);
    throw error;
  } finally {
    for (const end of writeEnds) sys.closeHandle(end);
  }
}
