import { parseKillOrder } from '../../osspecific/kill-order.ts';
import { system } from '../../osspecific/system.ts';
import type { Context } from '../context.ts';

export async function kill(context: Context, signal: string, pid: string): Promise<void> {
  const tools = await system.takeOver(context.args, context.env);
  await tools.kill(parseKillOrder(signal, pid), context);
}
