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
  const mode = field(json, 'mode');
  return {
    ...artifact,
    isOptional: flagOf(field(json, 'optional')),
    format: FORMATS.find((format) => isPresent(field(archive, format))),
    // Argo's executor looks at neither a wrong level off the volumes, nor a mode's higher bits.
    level: isLevel(level) ? numberOf(level) : DEFAULT_LEVEL,
    mode: isPresent(mode) ? numberOf(mode) & 0o777 : undefined,
    recursesMode: flagOf(field(json, 'recurseMode')),
  };
}

function isLevel(json: Json): boolean {
  const value = numberOf(json);
  return isPresent(json) && Number.isInteger(value) && value >= HUFFMAN_ONLY && value <= 9;
}
