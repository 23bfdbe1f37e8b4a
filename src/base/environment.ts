import { parseDuration } from './duration.ts';

/** Looks a variable up. An unset one reads as empty. */
export type Environment = (name: string) => string;

/** This process's. For `process.env[name] ?? ''`, the shim's compiler would copy every variable. */
export function ownEnvironment(name: string): string {
  const value = process.env[name];
  return value ?? '';
}

export function readDurationMs(env: Environment, name: string, fallbackMs: number): number {
  return env(name) === '' ? fallbackMs : parseDuration(name, env(name));
}
