import { sys_argument, sys_argument_count } from './syscalls.ts';

/** The program's arguments, without its name. */
export function rawArguments(): Buffer[] {
  const all: Buffer[] = [];
  for (let index = 1; index < sys_argument_count(); index++) {
    const argument = Buffer.alloc(sys_argument(index, Buffer.alloc(0)));
    sys_argument(index, argument);
    all.push(argument);
  }
  return all;
}
