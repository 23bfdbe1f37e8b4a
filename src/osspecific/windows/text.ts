import { posix } from 'node:path';

/** Windows PowerShell starts its files with a byte order mark, and `>` writes UTF-16. */
export function decodeText(bytes: Buffer): string {
  const start = bytes.toString('hex', 0, 2);
  const encoding = start === 'fffe' ? 'utf-16le' : start === 'feff' ? 'utf-16be' : 'utf-8';
  return new TextDecoder(encoding).decode(bytes);
}

export function trimLineEnding(text: string): string {
  return text.replace(/\r?\n$/, '');
}

/** In a container a path with no drive is on C:, so `C:\out` is `/out`. `D:\out` is `/D:/out`. */
export function plainPath(path: string): string {
  const slashed = path.replaceAll('\\', '/').replace(/^\/\/\?\//, '');
  const [, letter = '', rest = slashed] = /^([a-z]):(.*)$/is.exec(slashed) ?? [];
  if (letter === '') return posix.normalize(slashed);
  const onDrive = posix.normalize(`/${rest}`);
  return letter.toUpperCase() === 'C' ? onDrive : `/${letter.toUpperCase()}:${onDrive}`;
}
