import { posix } from 'node:path';

/** Windows PowerShell starts a UTF-8 file with a byte order mark. */
export function trimValue(text: string): string {
  return text.replace(/^\uFEFF|\r?\n$/g, '');
}

/** In a container a path with no drive is on C:, so `C:\out` is `/out`. `D:\out` is `/D:/out`. */
export function plainPath(path: string): string {
  const slashed = path.replaceAll('\\', '/').replace(/^\/\/\?\//, '');
  const [, letter = '', rest = slashed] = /^([a-z]):(.*)$/is.exec(slashed) ?? [];
  if (letter === '') return posix.normalize(slashed);
  const onDrive = posix.normalize(`/${rest}`);
  return letter.toUpperCase() === 'C' ? onDrive : `/${letter.toUpperCase()}:${onDrive}`;
}
