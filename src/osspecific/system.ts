import { linux } from './linux.ts';
import type { System } from './platform.ts';
import { windows } from './windows.ts';

export const system: System = process.platform === 'win32' ? windows : linux;
