import { readFileSync } from 'node:fs';
import type { Environment } from '../base/environment.ts';
import { ownEnvironment } from '../base/environment.ts';
import { reasonOf } from '../base/errors.ts';
import { parseJson } from '../base/json.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import { requestSignal } from '../osspecific/signal-requests.ts';
import { SIGTERM } from '../osspecific/signals.ts';
import { checkAnnotations } from '../pod/known-annotations.ts';
import type { Paths } from '../pod/paths.ts';
import { containersFolder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { readTemplate, WAIT } from '../pod/template.ts';
import { leaveNote, STOP_REASON } from './notes.ts';
import { brokenSeal, SEAL_LENGTH, sealOf } from './seal.ts';

const VARIABLE = 'ARGO_TEMPLATE';
/** Not `ARGO_TEMPLATE` itself, by whose presence `wait` knows a controller of v3.4 or v3.5. */
const KEPT_VARIABLE = 'ARGOEXEC_KEPT_TEMPLATE';
const KEPT_SEAL = 'ARGOEXEC_KEPT_SEAL';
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

/** The template's JSON for `wait`, which takes from the shared volume only what `init` has sealed. */
export function trustedTemplateText(paths: Paths, env: Environment): string {
  if (env(VARIABLE) !== '') return templateText(paths, env(VARIABLE));
  const kept = env(KEPT_VARIABLE);
  const text = kept === '' ? readShared(paths) : kept;
  const seal = kept === '' ? sharedVolume(paths).text(sealFile(paths)) : env(KEPT_SEAL);
  if (seal === sealOf(text, paths, env)) return text;
  stopCommands(paths);
  throw brokenSeal(templateFile(paths), env);
}

/** For `init`, with the text that it was given. */
export function sealTemplate(text: string, paths: Paths, env: Environment): void {
  sharedVolume(paths).publish(sealFile(paths), Buffer.from(sealOf(text, paths, env)), 0o644);
}

/**
 * For `wait`, at its first instruction, before the kubelet starts the step's containers. Whatever
 * those then do to the shared volume, such as clearing it, doesn't cost the step its outputs.
 */
export function keepTemplateInVariable(paths: Paths): void {
  if (ownEnvironment(VARIABLE) !== '') return;
  const seal = sharedVolume(paths).text(sealFile(paths));
  const content = sharedVolume(paths).read(templateFile(paths), LARGEST_VARIABLE_BYTES);
  if (content.kind !== 'content' || seal.length !== SEAL_LENGTH) return;
  process.env[KEPT_VARIABLE] = content.bytes.toString();
  process.env[KEPT_SEAL] = seal;
}

export function parseTemplate(text: string): Template {
  const template = readTemplate(parseJson(VARIABLE, text));
  checkAnnotations(template);
  return template;
}

/** The controller would let them run to their end, for outputs that nobody saves. */
function stopCommands(paths: Paths): void {
  leaveNote(
    paths,
    STOP_REASON,
    'stopped by wait (whose template is not the template that init saw)',
  );
  for (const container of sharedVolume(paths).list(containersFolder(paths))) {
    if (container !== WAIT) requestSignal(paths, container, SIGTERM);
  }
}

function sealFile(paths: Paths): string {
  return `${templateFile(paths)}.seal`;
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
