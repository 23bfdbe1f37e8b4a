// The ways in which programs print a secret by accident.
import { escapedForms } from './escapes.ts';
import { Patterns } from './patterns.ts';
import { PIECE_BYTES, Pieces, SHORTEST_SECRET } from './pieces.ts';

/** A shorter line of a file, such as `},` or `data:`, is not its secret part. */
const SHORTEST_LINE = 8;
/** Where `base64` and `openssl` break their lines. */
const BASE64_WIDTHS = [76, 64];
/** So much is encoded at a time, and no second copy of a large secret is made. */
const BASE64_PART_BYTES = 3 * 8192;
/** The rarer forms are many, so the shortest secrets get them, while they fit in the budget. */
const RARE_FORMS_BUDGET_BYTES = 256 * 1024;
const LONGEST_WITH_RARE_FORMS = 8192;
const BYTE_ORDER_MARK = 'efbbbf';
const LF = 10;
const SPACE = 32;

export function patternsOf(secrets: Buffer[]): Patterns | undefined {
  const pieces = new Pieces();
  let spent = 0;
  for (const secret of secrets.slice().sort((one, other) => one.length - other.length)) {
    const bare = trimmed(secret);
    if (bare.length < SHORTEST_SECRET) continue;
    addWithParts(pieces, bare);
    addBase64(pieces, secret, bare);
    if (bare.length > LONGEST_WITH_RARE_FORMS || spent > RARE_FORMS_BUDGET_BYTES) continue;
    const forms = new Set<string>();
    for (const form of escapedForms(bare).concat(base64Cores(bare))) forms.add(form);
    forms.delete(bare.toString());
    for (const form of forms) {
      pieces.add(Buffer.from(form));
      spent += form.length;
    }
  }
  return pieces.count === 0 ? undefined : new Patterns(pieces);
}

/** Without what an editor or `echo` adds. */
function trimmed(bytes: Buffer): Buffer {
  let start = bytes.subarray(0, 3).toString('hex') === BYTE_ORDER_MARK ? 3 : 0;
  let end = bytes.length;
  while (start < end && (bytes[start] ?? 0) <= SPACE) start++;
  while (start < end && (bytes[end - 1] ?? 0) <= SPACE) end--;
  return bytes.subarray(start, end);
}

/** The secret, its lines, and its long plain runs, which no printer's escaping touches. */
function addWithParts(pieces: Pieces, bare: Buffer): void {
  const place = pieces.keep(bare);
  const hasLines = bare.indexOf(LF) >= 0;
  pieces.mark(place, place + bare.length);
  let lineStart = -1;
  let lineEnd = 0;
  let runStart = 0;
  let digits = 0;
  for (let at = 0; at <= bare.length; at++) {
    const byte = at < bare.length ? (bare[at] ?? 0) : LF;
    if (byte > SPACE && lineStart < 0) lineStart = at;
    if (byte > SPACE) lineEnd = at + 1;
    if (isDigit(byte)) digits++;
    if (isPlain(byte)) continue;
    const isWhole = at - runStart === bare.length;
    if (!isWhole && isTelling(at - runStart, digits, hasLines)) {
      pieces.mark(place + runStart, place + at);
    }
    runStart = at + 1;
    digits = 0;
    if (byte !== LF) continue;
    if (hasLines && lineStart >= 0 && lineEnd - lineStart >= SHORTEST_LINE) {
      pieces.mark(place + lineStart, place + lineEnd);
    }
    lineStart = -1;
  }
}

/** A file has words such as `password` in it, which a log has by chance too. */
function isTelling(length: number, digits: number, isInFile: boolean): boolean {
  if (isInFile) return length >= (digits > 0 ? 8 : 16);
  return length >= (digits > 0 && digits < length ? 6 : 8);
}

function isDigit(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x39;
}

/** Letters, digits, `-`, `.` and `_`. */
function isPlain(byte: number): boolean {
  const isLetter = (byte >= 0x41 && byte <= 0x5a) || (byte >= 0x61 && byte <= 0x7a);
  return isLetter || isDigit(byte) || byte === 0x2d || byte === 0x2e || byte === 0x5f;
}

/** As it is stored, and as `printf` and `echo` pass it on. Those differ only in their last lines. */
function addBase64(pieces: Pieces, secret: Buffer, bare: Buffer): void {
  addBase64Lines(pieces, secret, BASE64_WIDTHS);
  if (secret[0] !== bare[0]) addBase64Lines(pieces, bare, BASE64_WIDTHS);
  for (const width of BASE64_WIDTHS) {
    const lineBytes = (width / 4) * 3;
    const end = bare.subarray(Math.max(Math.floor(bare.length / lineBytes) - 1, 0) * lineBytes);
    addBase64Lines(pieces, end, [width]);
    addBase64Lines(pieces, Buffer.concat([end, Buffer.from('\n')]), [width]);
  }
}

function addBase64Lines(pieces: Pieces, bytes: Buffer, widths: number[]): void {
  const start = pieces.size;
  for (let at = 0; at < bytes.length; at += BASE64_PART_BYTES) {
    pieces.keep(Buffer.from(bytes.subarray(at, at + BASE64_PART_BYTES).toString('base64')));
  }
  const end = pieces.size;
  pieces.mark(Math.max(start, end - PIECE_BYTES), end);
  for (const width of widths) {
    for (let at = start; at + SHORTEST_LINE <= end; at += width) {
      pieces.mark(at, Math.min(at + width, end));
    }
  }
}

/** Within a longer text, as in `user:password`: the characters that the secret alone decides. */
function base64Cores(bare: Buffer): string[] {
  const forms: string[] = [];
  for (let before = 0; before < 3; before++) {
    const shifted = Buffer.concat([Buffer.alloc(before), bare]).toString('base64');
    const core = shifted.slice(
      Math.ceil((before * 4) / 3),
      Math.floor(((before + bare.length) * 4) / 3),
    );
    forms.push(core, core.split('+').join('-').split('/').join('_'));
  }
  return forms;
}
