import type { Command } from 'commander';
import { ownEnvironment as env } from '../base/environment.ts';
import type { Log } from '../base/log.ts';
import { createLog } from '../base/log.ts';
import type { ConnectionFlags } from '../kube/connection.ts';
import type { Place } from '../osspecific/platform.ts';
import { CONNECTION_FLAGS } from '../pod/flags.ts';
import { podPaths } from '../pod/paths.ts';

/** What every command starts from. */
export interface Context extends Place {
  log: Log;
  /** The whole command line, without the program's name. */
  args: string[];
  root: string;
  connectionFlags: ConnectionFlags;
  /** The log flags, to pass on to another command of ours. */
  logFlags: string[];
}

/** For errors that come before the flags are known. */
export function bareContext(): Context {
  const container = env('ARGO_CONTAINER_NAME');
  return {
    env,
    container,
    paths: podPaths('', container),
    log: createLog('info', 'text'),
    args: process.argv.slice(2),
    root: '',
    connectionFlags: new Map(),
    logFlags: [],
  };
}

export function readContext(command: Command, defaultLevel: string): Context {
  const given = new Map<string, string[]>();
  for (const option of command.options) {
    const values: unknown = command.getOptionValue(option.attributeName());
    if (Array.isArray(values)) given.set(option.name(), values.map(String));
  }
  const root = given.get('root')?.at(-1) ?? '';
  const level = given.get('loglevel')?.at(-1) ?? defaultLevel;
  const format = given.get('log-format')?.at(-1) ?? 'text';
  const bare = bareContext();
  return {
    ...bare,
    root,
    paths: podPaths(root, bare.container),
    log: createLog(level, format, env),
    logFlags: ['--loglevel', level, '--log-format', format],
    connectionFlags: new Map(
      [...given].filter(([name]) => CONNECTION_FLAGS.some((flag) => flag.name === name)),
    ),
  };
}
