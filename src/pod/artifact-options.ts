// The annotations `argoexec-ts/NAME.OPTION`, where NAME is that of an artifact.
import type { Json } from '../base/json.ts';
import { parseInteger } from '../base/numbers.ts';
import type { Typed } from './annotations.ts';
import {
  annotationOf,
  hasAnnotation,
  readChoice,
  readFlag,
  readInterval,
  refusal,
} from './annotations.ts';
import { partsOf, readGlobs, readInnerGlobs, readList } from './lists.ts';

export const INPUT_OPTIONS = ['include', 'exclude', 'sha256', 'keys'];
export const OUTPUT_OPTIONS = [
  'include',
  'exclude',
  'checkpoint',
  'checkpoint-key',
  'checkpoint-marker',
  'checkpoint-exclude',
  'cache',
  'cache-files',
  'cache-keep',
  'when',
  'empty-folders',
  'storage-class',
  'tags',
  'content-type',
  'digest-to',
  'key-to',
];

/** The most that S3 and Azure take. */
const MOST_TAGS = 10;
const USUAL_CACHE_ENTRIES = 5;

/** A text that is not given is empty. */
export interface ArtifactOptions {
  /** Globs, without a leading or a trailing slash. */
  include: string[];
  exclude: string[];
  /** 0 unless the artifact is a checkpoint. */
  checkpointMs: number;
  checkpointKey: string;
  checkpointMarker: string[];
  checkpointExclude: string[];
  /** The folders of a cache, in the order of looking. Empty unless the artifact is one. */
  cache: string[];
  cacheFiles: string[];
  cacheKeep: number;
  /** A cache is never stored as an output. */
  when: 'always' | 'success' | 'failure' | 'never';
  keepsEmptyFolders: boolean;
  storageClass: string;
  tags: Tag[];
  contentType: string;
  digestTo: string;
  keyTo: string;
  /** In lower case. */
  sha256: string;
  /** As it was typed, since it may be long, and only `init` needs it. */
  keys: Typed | undefined;
}

export interface Tag {
  name: string;
  value: string;
}

export function readArtifactOptions(template: Json, artifact: string): ArtifactOptions {
  const option = (name: string): Typed => annotationOf(template, `${artifact}.${name}`);
  // An empty parameter must not switch these off.
  const isGiven = (name: string): boolean => hasAnnotation(template, `${artifact}.${name}`);
  const cache = readFolders(option('cache'));
  const checkpointMs = readInterval(option('checkpoint'));
  if (cache.length > 0 && checkpointMs > 0) {
    throw new Error(`${option('cache').subject}: an output is either a cache or a checkpoint`);
  }
  return {
    include: readInnerGlobs(option('include')),
    exclude: readInnerGlobs(option('exclude')),
    checkpointMs,
    checkpointKey: readKey(option('checkpoint-key')),
    checkpointMarker: readInnerGlobs(option('checkpoint-marker')),
    checkpointExclude: readInnerGlobs(option('checkpoint-exclude')),
    cache,
    cacheFiles: readGlobs(option('cache-files')),
    cacheKeep: readCount(option('cache-keep'), USUAL_CACHE_ENTRIES),
    when: cache.length > 0 ? 'never' : readWhen(option('when')),
    keepsEmptyFolders: readFlag(option('empty-folders')),
    storageClass: readHeader(option('storage-class'), '', 'a storage class such as STANDARD_IA'),
    tags: readTags(option('tags')),
    contentType: readHeader(option('content-type'), '/', 'a content type such as text/html'),
    digestTo: option('digest-to').text,
    keyTo: option('key-to').text,
    sha256: isGiven('sha256') ? readDigest(option('sha256')) : '',
    keys: isGiven('keys') ? option('keys') : undefined,
  };
}

function readWhen(typed: Typed): 'always' | 'success' | 'failure' {
  const when = readChoice(typed, ['always', 'success', 'failure']);
  return when === 'success' ? 'success' : when === 'failure' ? 'failure' : 'always';
}

function readKey({ subject, text }: Typed): string {
  const parts = partsOf(text);
  if (text.includes('{{')) throw refusal(subject, text, 'has a tag that was not substituted');
  if (text !== '' && (parts.length === 0 || parts.includes('..') || text.includes('://'))) {
    throw refusal(subject, text, 'is not a key such as checkpoints/my-model');
  }
  return parts.join('/');
}

function readFolders(typed: Typed): string[] {
  const subject = typed.subject;
  return readList(typed).map((text) => {
    if (text.includes(' ')) throw refusal(subject, text, 'has a space; put commas between folders');
    return readKey({ subject, text });
  });
}

function readCount({ subject, text }: Typed, fallback: number): number {
  const count = text === '' ? fallback : parseInteger(text);
  if (!(count >= 1)) throw refusal(subject, text, 'is not a whole number of 1 or more');
  return count;
}

/** Also as `sha256sum` or an image's manifest writes it. */
function readDigest({ subject, text }: Typed): string {
  const word = text.toLowerCase().split(' ')[0] ?? '';
  const hex = word.startsWith('sha256:') ? word.slice('sha256:'.length) : word;
  if (hex.length === 64 && hex.split('').every((digit) => '0123456789abcdef'.includes(digit)))
    return hex;
  throw refusal(subject, text, 'is not a SHA-256 of 64 hex digits');
}

/** It goes into a request's header. */
function readHeader({ subject, text }: Typed, needed: string, wanted: string): string {
  let isPlain = true;
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) < 0x20 || text.charCodeAt(at) > 0x7e) isPlain = false;
  }
  if (text === '' || (isPlain && text.includes(needed))) return text;
  throw refusal(subject, text, `is not ${wanted}`);
}

function readTags(typed: Typed): Tag[] {
  const subject = typed.subject;
  const tags: Tag[] = [];
  for (const item of readList(typed)) {
    const equals = item.indexOf('=');
    if (equals < 1) throw refusal(subject, item, 'is not a tag such as team=vision');
    const name = item.slice(0, equals).trim();
    if (tags.some((tag) => tag.name === name)) throw refusal(subject, name, 'is given twice');
    tags.push({ name, value: item.slice(equals + 1).trim() });
  }
  if (tags.length > MOST_TAGS) throw new Error(`${subject}: an object takes ${MOST_TAGS} tags`);
  return tags;
}
