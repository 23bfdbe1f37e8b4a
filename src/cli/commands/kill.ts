import { parseKillOrder } from '../../kill/order.ts';
import { system } from '../../osspecific/system.ts';
import type { Context } from '../context.ts';

export async function kill(context: Context, signal: string, pid: string): Promise<void> {
  await system.takeOver(context.args, context.env);
  const { killOnWindows } = await import('../../kill/windows.ts');
  const { accessByPsList } = await import('../../osspecific/windows/ps-list.ts');
  killOnWindows(parseKillOrder(signal, pid), context, await accessByPsList());
}
