import { writeSync } from 'node:fs';
import type { Environment } from './environment.ts';
import { quote } from './errors.ts';

/** A number is for programs, and only JSON has it. Give people the same as text, with its unit. */
export type Fields = Record<string, string | number>;

/** Writes to stderr, which in a user's container is the user's log. */
export interface Log {
  /** Lets a caller skip the work for a line that nobody will see. */
  hidesDebug: boolean;
  debug: (message: string, fields: Fields) => void;
  info: (message: string, fields: Fields) => void;
  warn: (message: string, fields: Fields) => void;
  /** The line that a failing command ends with. */
  fatal: (message: string) => void;
}

// Controllers up to v3.7 send the names of another logging library.
const LEVELS = ['trace', 'debug', 'info', 'warning', 'warn', 'error', 'fatal', 'panic'];

/** What a line of JSON says of its source, where the variable is set. */
const NAMES = [
  { key: 'workflow', variable: 'ARGO_WORKFLOW_NAME' },
  { key: 'pod', variable: 'ARGO_POD_NAME' },
  { key: 'nodeId', variable: 'ARGO_NODE_ID' },
];

export function createLog(level: string, format: string, env: Environment = () => ''): Log {
  const threshold = LEVELS.indexOf(level.toLowerCase());
  if (threshold < 0) {
    throw new Error(`--loglevel: ${quote(level)} is not one of debug, info, warn and error`);
  }
  if (format !== 'text' && format !== 'json') {
    throw new Error(`--log-format: ${quote(format)} is neither text nor json`);
  }
  const render = (name: string, message: string, fields: Fields): string =>
    format === 'json' ? renderJson(name, message, fields, env) : renderText(name, message, fields);
  const emit = (name: string, message: string, fields: Fields): void => {
    if (LEVELS.indexOf(name) >= threshold) writeLine(render(name.toUpperCase(), message, fields));
  };
  return {
    hidesDebug: threshold > LEVELS.indexOf('debug'),
    debug: (message, fields) => emit('debug', message, fields),
    info: (message, fields) => emit('info', message, fields),
    warn: (message, fields) => emit('warn', message, fields),
    fatal: (message) => {
      const line = `Error: ${message}`;
      writeLine(format === 'json' ? renderJson('ERROR', line, {}, env) : line);
    },
  };
}

function renderText(level: string, message: string, fields: Fields): string {
  let line = `time=${now()} level=${level} msg=${JSON.stringify(message)} argo=true`;
  for (const [key, value] of Object.entries(fields)) {
    if (typeof value !== 'string') continue;
    const quoted = JSON.stringify(value);
    const isBare = value !== '' && quoted.length === value.length + 2 && !value.includes(' ');
    line += ` ${key}=${isBare ? value : quoted}`;
  }
  return line;
}

function renderJson(level: string, message: string, fields: Fields, env: Environment): string {
  let line = `{"time":"${now()}","level":"${level}","msg":${JSON.stringify(message)},"argo":true`;
  const keys = Object.keys(fields);
  for (const [key, value] of Object.entries(fields)) {
    line += `,"${key}":${JSON.stringify(value)}`;
  }
  for (const { key, variable } of NAMES) {
    if (env(variable) !== '' && !keys.includes(key))
      line += `,"${key}":${JSON.stringify(env(variable))}`;
  }
  return `${line}}`;
}

function now(): string {
  return new Date().toISOString();
}

function writeLine(line: string): void {
  try {
    writeSync(2, `${line}\n`);
  } catch {
    // A log that nobody reads must not end the step.
  }
}
