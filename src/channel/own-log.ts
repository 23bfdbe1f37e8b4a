import type { Environment } from '../base/environment.ts';
import type { Fields, Log } from '../base/log.ts';
import type { Paths } from '../pod/paths.ts';
import { EXECUTOR_LOGS, isOn } from '../pod/settings.ts';
import type { Template } from '../pod/template.ts';
import { LogWriter } from './logs.ts';

/** The same log, which also goes to the archive if that is asked for: one JSON object a line, from `info` up. */
export function withArchivedCopy(
  { log, paths, env }: { log: Log; paths: Paths; env: Environment },
  template: Template,
  container: string,
): Log {
  if (!template.archivesLogs || !isOn(EXECUTOR_LOGS, env, template)) return log;
  const file = new LogWriter(paths, container);
  const copying = (level: 'info' | 'warn') => (msg: string, fields: Fields) => {
    const line = JSON.stringify({ time: new Date(), level: level.toUpperCase(), msg, ...fields });
    file.append(Buffer.from(`${line}\n`));
    log[level](msg, fields);
  };
  return { ...log, info: copying('info'), warn: copying('warn') };
}
