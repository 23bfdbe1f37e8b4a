import type { Fields, Log } from '../base/log.ts';
import type { Paths } from '../pod/paths.ts';
import { LogWriter } from './logs.ts';

/** The same log, which also goes to the archive: one JSON object a line, from `info` up. */
export function withArchivedCopy(log: Log, paths: Paths, container: string): Log {
  const file = new LogWriter(paths, container);
  const copying = (level: 'info' | 'warn') => (msg: string, fields: Fields) => {
    const line = JSON.stringify({ time: new Date(), level: level.toUpperCase(), msg, ...fields });
    file.append(Buffer.from(`${line}\n`));
    log[level](msg, fields);
  };
  return { ...log, info: copying('info'), warn: copying('warn') };
}
