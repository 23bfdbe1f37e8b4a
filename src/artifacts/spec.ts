import { DEFAULT_LEVEL, HUFFMAN_ONLY } from '../archive/deflate.ts';
import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, flagOf, isPresent, numberOf } from '../base/json.ts';
import type { ArtifactEntry } from '../pod/template.ts';

const FORMATS = ['none', 'zip', 'tar'] as const;

/** What a template says of an artifact, apart from its location. */
export interface ArtifactSpec extends ArtifactEntry {
  isOptional: boolean;
  /** Undefined if the template doesn't say. */
  format: (typeof FORMATS)[number] | undefined;
  level: number;
  mode: number | undefined;
  recursesMode: boolean;
}

export function readSpec(artifact: ArtifactEntry): ArtifactSpec {
  const { json, name, path } = artifact;
  // The name becomes a file's.
  if (/^\.{0,2}$|[/\\\0]/.test(name)) throw new Error(`${quote(name)} is not an artifact's name`);
  if (path === '') throw new Error('it has no path');
  const archive = field(json, 'archive');
  const level = field(field(archive, 'tar'), 'compressionLevel');
  return {
    ...artifact,
    isOptional: flagOf(field(json, 'optional')),
    format: FORMATS.find((format) => isPresent(field(archive, format))),
    level: wholeNumberOf(level, HUFFMAN_ONLY, 9) ?? DEFAULT_LEVEL,
    mode: wholeNumberOf(field(json, 'mode'), 0, 0o7777),
    recursesMode: flagOf(field(json, 'recurseMode')),
  };
}

function wholeNumberOf(json: Json, least: number, most: number): number | undefined {
  if (!isPresent(json)) return undefined;
  const value = numberOf(json);
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new Error(`${json.at} must be a whole number from ${least} to ${most}`);
}
