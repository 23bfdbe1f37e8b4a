import { writeSync } from 'node:fs';
import { VERSION } from '../../base/version.ts';

/** Filled in by the build. */
declare const BUILD_FACTS: Record<string, string>;

export function version(options: { short?: boolean }): void {
  const facts = { ...BUILD_FACTS, NodeVersion: process.version };
  const details = Object.entries(facts).map(([name, value]) => `  ${name}: ${value}\n`);
  writeSync(1, `argoexec: v${VERSION}\n${options.short ? '' : details.join('')}`);
}
