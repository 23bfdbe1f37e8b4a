import { existsSync, readFileSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { parseJson } from '../base/json.ts';
import type { Paths } from './paths.ts';
import type { Template } from './template.ts';
import { readTemplate } from './template.ts';

const VARIABLE = 'ARGO_TEMPLATE';

/** Where `init` leaves the template for containers that don't get the variable. */
export function templateFile(paths: Paths): string {
  return `${paths.shared}/template`;
}

/** The template's JSON, as executor containers find it: the variable comes first. */
export function templateText(paths: Paths, variable: string): string {
  if (variable === 'offloaded') return readText('offloaded', paths.offloadedTemplate);
  return variable === '' ? readText('not set', templateFile(paths)) : variable;
}

/** The template's JSON, as the emissary finds it: the file comes first. */
export function emissaryTemplateText(paths: Paths, variable: string): string {
  return templateText(paths, existsSync(templateFile(paths)) ? '' : variable);
}

export function parseTemplate(text: string): Template {
  return readTemplate(parseJson(VARIABLE, text));
}

function readText(state: string, path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new Error(`${VARIABLE} is ${state}, and ${path} can't be read: ${reasonOf(error)}`);
  }
}
