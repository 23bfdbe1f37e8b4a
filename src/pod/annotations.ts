// What users type into an annotation or a variable. Letter case counts only in names and free text.
import { parseDuration } from '../base/duration.ts';
import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isPresent, scalarTextOf } from '../base/json.ts';

export const ANNOTATION_PREFIX = 'argoexec-ts/';
const SHORTEST_INTERVAL_MS = 100;

/** A value as it was typed, and how an error names its place. */
export interface Typed {
  subject: string;
  text: string;
}

export function annotationsOf(template: Json): Json {
  return field(field(template, 'metadata'), 'annotations');
}

/** `name` is without the prefix. */
export function annotationOf(template: Json, name: string): Typed {
  const text = scalarTextOf(field(annotationsOf(template), ANNOTATION_PREFIX + name)).trim();
  return { subject: `annotation ${ANNOTATION_PREFIX}${name}`, text };
}

export function hasAnnotation(template: Json, name: string): boolean {
  return isPresent(field(annotationsOf(template), ANNOTATION_PREFIX + name));
}

export function readFlag(typed: Typed): boolean {
  const word = typed.text.toLowerCase();
  if (['', 'true', 'false'].includes(word)) return word === 'true';
  throw refusal(typed.subject, typed.text, 'is neither true nor false');
}

/** The first of `choices` stands in for an empty text. */
export function readChoice({ subject, text }: Typed, choices: string[]): string {
  const choice = choices.find((each) => text === '' || each === text.toLowerCase());
  if (choice === undefined) throw refusal(subject, text, `is none of ${choices.join(', ')}`);
  return choice;
}

/** 0 stands for never. */
export function readInterval({ subject, text }: Typed): number {
  const ms = text === '' ? 0 : parseDuration(subject, text);
  if (ms > 0 && ms < SHORTEST_INTERVAL_MS) throw refusal(subject, text, 'is shorter than 100ms');
  return ms;
}

export function refusal(subject: string, text: string, fault: string): Error {
  return new Error(`${subject}: ${quote(text)} ${fault}`);
}
