import type { LifeSigns } from '../host.ts';
import type { Place } from '../platform.ts';
import type { Invocation } from './processes.ts';
import { readInvocation } from './processes.ts';
import { recordedPids } from './records.ts';
import type { Syscalls } from './syscalls.ts';

export interface Listed {
  pid: number;
  ppid: number;
  name: string;
}

/** The functions may throw, so they are called only when needed. */
export interface ProcessAccess {
  signs: LifeSigns;
  loadSyscalls: () => Syscalls;
  listProcesses: () => Listed[];
}

const PROGRAM = /^argoexec(\.exe)?$/i;
/** The first of these words on a command line is the command. */
const COMMAND =
  /\s(init|emissary|wait|supervisor|resource|data|agent|artifact[\w-]*|kill|run|control|version)(?=\s|$)/;
const GUESTS = ['kill', 'run', 'control', 'version'];
/** An exec inherits its container's variables. These tell one container from all others of a node. */
const IDENTITY = [
  'ARGO_CONTAINER_NAME',
  'ARGO_NODE_ID',
  'ARGO_POD_UID',
  'CONTAINER_SANDBOX_MOUNT_POINT',
];

/** The PID that stands for PID 1 in this container. */
export function findExecutor(place: Place, access: ProcessAccess): number {
  const recorded = recordedPids(place, access.signs);
  let candidates: Listed[] = [];
  try {
    candidates = access
      .listProcesses()
      .filter(({ pid, name }) => PROGRAM.test(name) && pid !== process.pid);
  } catch (error) {
    // A step must stop even if its disk is too full for ps-list's files.
    if (recorded.length > 0) return recorded[0] ?? 0;
    throw error;
  }
  const found =
    outermost(candidates.filter(({ pid }) => recorded.includes(pid))) ??
    outermost(
      candidates.filter(({ pid }) =>
        isExecutorOf(place, readInvocation(access.loadSyscalls(), pid)),
      ),
    );
  if (found === undefined) throw new Error('found no argoexec process in this container');
  return found;
}

/** A user's command may itself run argoexec. */
function outermost(processes: Listed[]): number | undefined {
  return processes.find(({ ppid }) => !processes.some(({ pid }) => pid === ppid))?.pid;
}

/** A HostProcess container sees every process of its node. */
function isExecutorOf({ env }: Place, { commandLine, variables }: Invocation): boolean {
  const command = (commandLine.replace(/"[^"]*"/g, '""').match(COMMAND)?.[0] ?? '').trim();
  const valueOf = (name: string): string =>
    variables.find((variable) => variable.startsWith(`${name}=`))?.slice(name.length + 1) ?? '';
  return (
    command !== '' &&
    !GUESTS.includes(command) &&
    IDENTITY.every((name) => valueOf(name) === env(name))
  );
}
