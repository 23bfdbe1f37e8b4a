import { readFileSync } from 'node:fs';
import { ownEnvironment } from '../base/environment.ts';
import { reasonOf } from '../base/errors.ts';
import { parseJson } from '../base/json.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { readTemplate } from '../pod/template.ts';

const VARIABLE = 'ARGO_TEMPLATE';
/** Not `ARGO_TEMPLATE` itself, by whose presence `wait` knows a controller of v3.4 or v3.5. */
export const KEPT_VARIABLE = 'ARGOEXEC_KEPT_TEMPLATE';
/** Far more than an API server takes. */
const LIMIT_BYTES = 64 * 1024 * 1024;
/** Linux starts no program with a variable of over 128 KiB. */
const LARGEST_VARIABLE_BYTES = 127 * 1024;

/** Where `init` leaves the template for containers that don't get the variable. */
export function templateFile(paths: Paths): string {
  return `${paths.shared}/template`;
}

/** The template's JSON, as executor containers find it: the variable comes first. */
export function templateText(paths: Paths, variable: string): string {
  if (variable === 'offloaded') return readOffloaded(paths.offloadedTemplate);
  return variable === '' ? readShared(paths) : variable;
}

/** The template's JSON, as the emissary finds it: the file comes first. */
export function emissaryTemplateText(paths: Paths, variable: string): string {
  return templateText(paths, sharedVolume(paths).has(templateFile(paths)) ? '' : variable);
}

/**
 * For `wait`, at its first instruction: the kubelet starts the step's containers next, and they can
 * rewrite the file. The variable is out of their reach.
 */
export function keepTemplateInVariable(paths: Paths): void {
  if (ownEnvironment(VARIABLE) !== '') return;
  const content = sharedVolume(paths).read(templateFile(paths), LARGEST_VARIABLE_BYTES);
  if (content.kind === 'content') process.env[KEPT_VARIABLE] = content.bytes.toString();
}

export function parseTemplate(text: string): Template {
  return readTemplate(parseJson(VARIABLE, text));
}

function readShared(paths: Paths): string {
  const content = sharedVolume(paths).read(templateFile(paths), LIMIT_BYTES);
  if (content.kind === 'content') return content.bytes.toString();
  throw unreadable('not set', templateFile(paths), content.cause);
}

function readOffloaded(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw unreadable('offloaded', path, reasonOf(error));
  }
}

function unreadable(state: string, path: string, cause: string): Error {
  return new Error(`${VARIABLE} is ${state}, and ${path} can't be read: ${cause}`);
}
