import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { quote } from '../../base/errors.ts';
import { NOT_IN_PATH, notFoundError } from '../host.ts';
import { sys_may_execute, sys_path_mode } from './syscalls.ts';
import { E2BIG, ENOENT, ENOEXEC, errorText, fileType, S_IFDIR, terminated } from './values.ts';

/** Looks a program up as a shell would. An empty entry of PATH is the working directory. */
export function findProgram(name: Buffer, searchPath: string): Buffer {
  if (name.indexOf(0x2f) >= 0) {
    const obstacle = obstacleToRunning(name);
    if (obstacle !== '') throw notFoundError(name.toString(), obstacle);
    return name;
  }
  let cause = NOT_IN_PATH;
  for (const folder of searchPath === '' ? [] : searchPath.split(':')) {
    const candidate = Buffer.concat([Buffer.from(`${folder === '' ? '.' : folder}/`), name]);
    const obstacle = obstacleToRunning(candidate);
    if (obstacle === '') return candidate;
    if (name.length > 0 && sys_path_mode(terminated(candidate)) >= 0) {
      cause = `${NOT_IN_PATH} (${candidate.toString()}: ${obstacle})`;
    }
  }
  throw notFoundError(name.toString(), cause);
}

function obstacleToRunning(path: Buffer): string {
  if (fileType(sys_path_mode(terminated(path))) === S_IFDIR) return 'is a directory';
  const result = sys_may_execute(terminated(path));
  return result < 0 ? errorText(result) : '';
}

/** The kernel says "no such file" of a program that is there, if what must load it isn't. */
export function explainFailedStart(program: Buffer, result: number): Error {
  const path = program.toString();
  const hint = hintFor(-result, readHead(path));
  return new Error(`failed to start command: ${path}: ${errorText(result)}${hint}`);
}

function hintFor(errno: number, head: string): string {
  if (errno === E2BIG) return ': the arguments and the environment are too large together';
  const isBinary = head.startsWith('\x7fELF');
  if (errno === ENOEXEC && isBinary) return ': it is built for another processor';
  if (errno === ENOEXEC) return ': it is not a program, and its first line is not a #! line';
  if (errno !== ENOENT) return '';
  if (isBinary) return `: its dynamic loader${loaderIn(head)} is not in this image`;
  if (!head.startsWith('#!')) return '';
  const line = (head.split('\n')[0] ?? '').slice(2);
  if (line.endsWith('\r')) return ': its first line ends with CRLF; save it with LF line endings';
  const interpreter = line.trim().split(' ')[0] ?? '';
  const fault = existsSync(interpreter) ? "can't start" : 'is missing';
  return `: its interpreter ${quote(interpreter)} ${fault}`;
}

function loaderIn(head: string): string {
  const marker = head.indexOf('/ld-');
  if (marker < 0) return '';
  const start = head.slice(0, marker).lastIndexOf('\0') + 1;
  return ` ${head.slice(start, head.indexOf('\0', marker))}`;
}

function readHead(path: string): string {
  try {
    const fd = openSync(path, 'r');
    const head = Buffer.alloc(1024);
    const count = readSync(fd, head, 0, head.length, null);
    closeSync(fd);
    return head.subarray(0, count).toString();
  } catch {
    return '';
  }
}
