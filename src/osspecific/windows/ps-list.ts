import type { ProcessAccess } from './find-executor.ts';
import { loadSyscalls, nodeSigns } from './in-node.ts';
import { unpack } from './unpack.ts';

/** Lists the processes now. A failure is kept for whoever needs the list. */
export async function accessByPsList(): Promise<ProcessAccess> {
  const access = { signs: nodeSigns, loadSyscalls };
  try {
    const files = ['ps-list/index.mjs', 'ps-list/vendor/fastlist-0.3.0-x64.exe'] as const;
    const listed = await unpack<typeof import('ps-list')>(...files).default();
    return { ...access, listProcesses: () => listed };
  } catch (error) {
    const listProcesses = (): never => {
      throw error;
    };
    return { ...access, listProcesses };
  }
}
