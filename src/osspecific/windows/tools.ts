import type { NativeTools } from '../platform.ts';
import { createWindowsHost } from './host.ts';
import { windowsInstaller } from './installer.ts';
import { recordSelf } from './records.ts';
import { loadSyscalls } from './syscalls.ts';

export const windowsTools: NativeTools = {
  installer: windowsInstaller,
  createHost: (place) => {
    const host = createWindowsHost(loadSyscalls(), place.env);
    recordSelf(place);
    return host;
  },
};
