import { readFileSync } from 'node:fs';
import { reasonOf } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { isSuccess } from '../../net/message.ts';
import { HttpError, retryAfterMs } from '../../net/transient.ts';
import { garbled } from '../store-error.ts';
import type { Answer } from './service.ts';

/** Looks up a text or a number in an answer. Empty if there is none. */
export type Fields = (...path: string[]) => string;

/** The fields of a success, which has `required` among them. */
export function grantOf(answer: Answer, required: string): Fields {
  const fields = fieldsOf(answer.text);
  if (isSuccess(answer.reply) && fields(required) !== '') return fields;
  if (!isSuccess(answer.reply) || reasonIn(fields) !== '') throw refusalOf(answer);
  throw garbled(`the answer has no ${required}`);
}

/** Takes only the reason from the body, whose rest may hold credentials. */
export function refusalOf({ reply, text }: Answer): HttpError {
  const status = `${reply.status} ${reply.statusText}`.trim();
  const message = [status, reasonIn(fieldsOf(text))].filter(Boolean).join(': ');
  return new HttpError(reply.status, message, retryAfterMs(reply.header('retry-after')));
}

function reasonIn(fields: Fields): string {
  const code = fields('error') || fields('Code').replace(/^Success$/, '');
  const said = fields('error_description') || fields('error', 'message') || fields('Message');
  return [code, said.split(/[\r\n]/)[0]].filter(Boolean).join(': ');
}

/** Some OAuth2 servers answer with a form, not with JSON. */
function fieldsOf(text: string): Fields {
  let all: unknown;
  try {
    all = JSON.parse(text);
  } catch {
    all = Object.fromEntries(new URLSearchParams(text));
  }
  return (...path) => {
    const value = path.reduce((parent, name) => (isObject(parent) ? parent[name] : undefined), all);
    return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
  };
}

/** A file that a setting names, without the blanks and the byte order mark around its text. */
export function readNamedFile(setting: string, path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch (cause) {
    throw new Error(`${setting}: failed to read ${path}: ${reasonOf(cause)}`, { cause });
  }
}
