import type { ProcessDescriptor } from 'ps-list';
import type { Place } from '../platform.ts';
import type { Invocation } from './processes.ts';
import { readInvocation } from './processes.ts';
import { recordedPids } from './records.ts';
import { loadSyscalls } from './syscalls.ts';
import { unpack } from './unpack.ts';

const PROGRAM = /^argoexec(\.exe)?$/i;
/** The first of these words on a command line is the command. */
const COMMAND =
  /\s(init|emissary|wait|supervisor|resource|data|agent|artifact[\w-]*|(kill|run|control|version))(?=\s|$)/;
/** An exec inherits its container's variables. These tell one container from all others of a node. */
const IDENTITY = [
  'ARGO_CONTAINER_NAME',
  'ARGO_NODE_ID',
  'ARGO_POD_UID',
  'CONTAINER_SANDBOX_MOUNT_POINT',
];

/** The PID that stands for PID 1 in this container. */
export async function findExecutor(place: Place): Promise<number> {
  const recorded = recordedPids(place);
  let candidates: ProcessDescriptor[];
  try {
    candidates = (await listProcesses()).filter(
      ({ pid, name }) => PROGRAM.test(name) && pid !== process.pid,
    );
  } catch (error) {
    // A step must stop even if its disk is too full for ps-list's files.
    if (recorded[0] !== undefined) return recorded[0];
    throw error;
  }
  const found =
    outermost(candidates.filter(({ pid }) => recorded.includes(pid))) ??
    outermost(
      candidates.filter(({ pid }) => isExecutorOf(place, readInvocation(loadSyscalls(), pid))),
    );
  if (found === undefined) throw new Error('found no argoexec process in this container');
  return found;
}

function listProcesses(): Promise<ProcessDescriptor[]> {
  const files = ['ps-list/index.mjs', 'ps-list/vendor/fastlist-0.3.0-x64.exe'] as const;
  return unpack<typeof import('ps-list')>(...files).default();
}

/** A user's command may itself run argoexec. */
function outermost(processes: ProcessDescriptor[]): number | undefined {
  return processes.find(({ ppid }) => !processes.some(({ pid }) => pid === ppid))?.pid;
}

/** A HostProcess container sees every process of its node. */
function isExecutorOf({ env }: Place, { commandLine, variables }: Invocation): boolean {
  const [, command, guest] = COMMAND.exec(commandLine.replace(/"[^"]*"/g, '""')) ?? [];
  const valueOf = (name: string): string =>
    variables.find((variable) => variable.startsWith(`${name}=`))?.slice(name.length + 1) ?? '';
  return (
    command !== undefined &&
    guest === undefined &&
    IDENTITY.every((name) => valueOf(name) === env(name))
  );
}
