import type { Executor } from '../osspecific/linux/find-executor.ts';
import { findExecutor } from '../osspecific/linux/find-executor.ts';
import { requestKill } from '../osspecific/linux/signal-source.ts';
import { sys_kill } from '../osspecific/linux/syscalls.ts';
import { check } from '../osspecific/linux/values.ts';
import { SIGKILL, signalName } from '../osspecific/signals.ts';
import type { Paths } from '../pod/paths.ts';
import type { KillOrder } from './order.ts';
import { describeKill, EXECUTOR_PID, noteOrder } from './order.ts';

export function killOnLinux(order: KillOrder, paths: Paths): void {
  const target: Executor =
    order.pid === EXECUTOR_PID ? findExecutor() : { pid: order.pid, isOurs: false };
  // First, because we end with the container.
  console.log(describeKill(target.pid, order.signal));
  noteOrder(order, paths);
  const isRequest = order.signal === SIGKILL && target.isOurs;
  const result = isRequest ? requestKill(target.pid) : sys_kill(target.pid, order.signal);
  check(`send ${signalName(order.signal)} to process ${target.pid}`, result);
}
