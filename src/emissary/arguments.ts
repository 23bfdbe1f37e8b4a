import { readFileSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { makeFolder, publishFile } from '../base/files.ts';
import { itemsOf, parseJson, textOf } from '../base/json.ts';
import type { Paths } from '../pod/paths.ts';

const VARIABLE = 'ARGO_CONTAINER_ARGS_FILE';
/** Linux's limit on one argument. It counts the closing NUL. */
const ARGUMENT_LIMIT_BYTES = 131072;

/** Appends the arguments that the controller moved to a file. One that is still too long becomes `@FILE`. */
export function withOffloadedArguments(argv: Buffer[], file: string, paths: Paths): Buffer[] {
  if (file === '') return argv;
  return argv.concat(readArguments(file)).map((argument, index) => {
    if (index === 0 || argument.length < ARGUMENT_LIMIT_BYTES) return argument;
    const path = `${paths.temporary}/argo_arg_${index - 1}.txt`;
    makeFolder(paths.temporary);
    publishFile(path, argument, 0o644);
    return Buffer.from(`@${path}`);
  });
}

function readArguments(file: string): Buffer[] {
  let text = '';
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw new Error(`${VARIABLE}: failed to read ${file}: ${reasonOf(error)}`);
  }
  return itemsOf(parseJson(VARIABLE, text)).map((item) => {
    if (textOf(item).includes('\0')) throw new Error(`${item.at} holds a NUL character`);
    return Buffer.from(textOf(item));
  });
}
