import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { LineCounter, parseAllDocuments } from 'yaml';
import { messageOf, reasonOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';

/** The documents of a YAML or JSON file, without the empty ones. `-` is stdin. */
export function readManifests(file: string): Json[] {
  const name = file === '-' ? 'stdin' : file;
  const lineCounter = new LineCounter();
  const text = decode(name, readBytes(file)).replace(/\r\n?/g, '\n');
  const documents = parseAllDocuments(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
  });
  const values = documents.map((document): unknown => {
    const [error] = document.errors;
    if (error) {
      const { line, col } = lineCounter.linePos(error.pos[0]);
      throw new Error(`${name}: line ${line}, column ${col}: ${error.message}`, { cause: error });
    }
    try {
      return document.toJS();
    } catch (cause) {
      throw new Error(`${name}: ${messageOf(cause)}`, { cause });
    }
  });
  return values.filter((value) => value !== null).map((value) => ({ value, at: `${name}: ` }));
}

function readBytes(file: string): Buffer {
  try {
    return readFileSync(file === '-' ? 0 : file);
  } catch (error) {
    throw new Error(`failed to read ${file}: ${reasonOf(error)}`, { cause: error });
  }
}

/** Without a byte order mark, the zero half of the first character shows UTF-16, as YAML specifies. */
function decode(name: string, bytes: Buffer): string {
  const [first, second] = bytes;
  if (first === 0xff || second === 0) return new TextDecoder('utf-16le').decode(bytes);
  if (first === 0xfe || first === 0) return new TextDecoder('utf-16be').decode(bytes);
  const text = new TextDecoder().decode(bytes);
  if (isUtf8(bytes)) return text;
  const line = text.slice(0, text.indexOf('\uFFFD')).split('\n').length;
  throw new Error(`${name}: line ${line}: the text is neither UTF-8 nor UTF-16`);
}
