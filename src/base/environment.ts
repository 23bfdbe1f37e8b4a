import { parseDuration } from './duration.ts';

/** Looks a variable up. An unset one reads as empty. */
export type Environment = (name: string) => string;

export function readDurationMs(env: Environment, name: string, fallbackMs: number): number {
  return env(name) === '' ? fallbackMs : parseDuration(name, env(name));
}
