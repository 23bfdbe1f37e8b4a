// The annotations `argoexec-ts/NAME.OPTION`, where NAME is that of an artifact.
import { parseDuration } from '../base/duration.ts';
import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, scalarTextOf } from '../base/json.ts';

export const ANNOTATION_PREFIX = 'argoexec-ts/';
export const INPUT_OPTIONS = ['include', 'exclude'];
export const OUTPUT_OPTIONS = INPUT_OPTIONS.concat([
  'checkpoint',
  'checkpoint-key',
  'when',
  'empty-folders',
  'storage-class',
  'tags',
  'content-type',
]);

/** The most that S3 and Azure take. */
const MOST_TAGS = 10;
const SHORTEST_INTERVAL_MS = 100;

/** A text that is not given is empty. */
export interface ArtifactOptions {
  /** Globs, without a leading or a trailing slash. */
  include: string[];
  exclude: string[];
  /** 0 unless the artifact is a checkpoint. */
  checkpointMs: number;
  checkpointKey: string;
  when: 'always' | 'success' | 'failure';
  keepsEmptyFolders: boolean;
  storageClass: string;
  tags: Tag[];
  contentType: string;
}

export interface Tag {
  name: string;
  value: string;
}

/** What an annotation says, and how an error names it. */
export interface Annotation {
  subject: string;
  text: string;
}

export function readArtifactOptions(template: Json, artifact: string): ArtifactOptions {
  const option = (name: string): Annotation =>
    annotationOf(template, `${ANNOTATION_PREFIX}${artifact}.${name}`);
  return {
    include: readGlobs(option('include')),
    exclude: readGlobs(option('exclude')),
    checkpointMs: readInterval(option('checkpoint')),
    checkpointKey: readKey(option('checkpoint-key')),
    when: readWhen(option('when')),
    keepsEmptyFolders: readFlag(option('empty-folders')),
    storageClass: readHeader(option('storage-class'), '', 'a storage class such as STANDARD_IA'),
    tags: readTags(option('tags')),
    contentType: readHeader(option('content-type'), '/', 'a content type such as text/html'),
  };
}

export function annotationsOf(template: Json): Json {
  return field(field(template, 'metadata'), 'annotations');
}

export function annotationOf(template: Json, key: string): Annotation {
  const text = scalarTextOf(field(annotationsOf(template), key)).trim();
  return { subject: `annotation ${key}`, text };
}

/** 0 stands for never. */
export function readInterval({ subject, text }: Annotation): number {
  const ms = text === '' ? 0 : parseDuration(subject, text);
  if (ms > 0 && ms < SHORTEST_INTERVAL_MS) throw refusal(subject, text, 'is shorter than 100ms');
  return ms;
}

export function readFlag(annotation: Annotation): boolean {
  if (['', 'true', 'false'].includes(annotation.text)) return annotation.text === 'true';
  throw refusal(annotation.subject, annotation.text, 'is neither true nor false');
}

function readWhen({ subject, text }: Annotation): 'always' | 'success' | 'failure' {
  if (text === 'success') return 'success';
  if (text === 'failure') return 'failure';
  if (text === '' || text === 'always') return 'always';
  throw refusal(subject, text, 'is none of success, failure and always');
}

function readKey({ subject, text }: Annotation): string {
  const parts = text.split('/').filter((part) => part !== '' && part !== '.');
  if (text.includes('{{')) throw refusal(subject, text, 'has a tag that was not substituted');
  if (text !== '' && (parts.length === 0 || parts.includes('..') || text.includes('://'))) {
    throw refusal(subject, text, 'is not a key such as checkpoints/my-model');
  }
  return parts.join('/');
}

/** It goes into a request's header. */
function readHeader({ subject, text }: Annotation, needed: string, wanted: string): string {
  let isPlain = true;
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) < 0x20 || text.charCodeAt(at) > 0x7e) isPlain = false;
  }
  if (text === '' || (isPlain && text.includes(needed))) return text;
  throw refusal(subject, text, `is not ${wanted}`);
}

function readTags({ subject, text }: Annotation): Tag[] {
  const tags: Tag[] = [];
  for (const item of splitList(text)) {
    const equals = item.indexOf('=');
    if (equals < 1) throw refusal(subject, item, 'is not a tag such as team=vision');
    const name = item.slice(0, equals).trim();
    if (tags.some((tag) => tag.name === name)) throw refusal(subject, name, 'is given twice');
    tags.push({ name, value: item.slice(equals + 1).trim() });
  }
  if (tags.length > MOST_TAGS) throw new Error(`${subject}: an object takes ${MOST_TAGS} tags`);
  return tags;
}

function readGlobs({ subject, text }: Annotation): string[] {
  return splitList(text).map((glob) => {
    const parts = glob.split('/').filter((part) => part !== '' && part !== '.');
    const fault = faultOfGlob(glob, parts);
    if (fault !== '') throw refusal(subject, glob, fault);
    return parts.join('/');
  });
}

function faultOfGlob(glob: string, parts: string[]): string {
  if (glob.startsWith('/') || parts.includes('..') || parts.length === 0) {
    return "must name something inside the artifact, relative to the artifact's path";
  }
  if (glob.includes('{') || glob.includes('}')) return 'has braces; list each glob by itself';
  if (glob.includes('\\')) return 'has a backslash; separate folders with /';
  if (glob.startsWith('!')) return 'is negated; use include and exclude';
  if (glob.startsWith('"') || glob.startsWith("'")) return 'is in quotes; leave them out';
  const isOpen = parts.some((part) => part.lastIndexOf('[') > part.lastIndexOf(']'));
  return isOpen ? 'has a [ without a ]' : '';
}

/** A YAML block may put each item on a line of its own. */
function splitList(text: string): string[] {
  const items = text.split('\n').join(',').split(',');
  return items.map((item) => item.trim()).filter((item) => item !== '');
}

function refusal(subject: string, text: string, fault: string): Error {
  return new Error(`${subject}: ${quote(text)} ${fault}`);
}
