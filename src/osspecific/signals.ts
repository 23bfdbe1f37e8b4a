import { quote } from '../base/errors.ts';
import { parseInteger } from '../base/numbers.ts';

// The controller sends Linux's numbers to Windows too.
export const SIGHUP = 1;
export const SIGINT = 2;
export const SIGQUIT = 3;
export const SIGKILL = 9;
export const SIGTERM = 15;
export const SIGCHLD = 17;
export const SIGURG = 23;
export const SIGWINCH = 28;

const NAMES = (
  '0 HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP ' +
  'TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS'
).split(' ');
const LAST_SIGNAL = 64;

/** Takes a number, or a name with or without `SIG`, in any case. */
export function parseSignal(text: string): number {
  const number = parseInteger(text);
  if (number >= 0 && number <= LAST_SIGNAL) return number;
  const name = text.toUpperCase();
  const index = NAMES.indexOf(name.startsWith('SIG') ? name.slice(3) : name);
  if (index > 0) return index;
  throw new Error(`SIGNAL: ${quote(text)} is not a signal's number or name, such as 15 or TERM`);
}

export function signalName(signal: number): string {
  return signal > 0 && signal < NAMES.length ? `SIG${NAMES[signal] ?? ''}` : `signal ${signal}`;
}

/** Whether a signal asks a process to end. */
export function isEnding(signal: number): boolean {
  return [SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM].includes(signal);
}
