// Lists in one annotation or variable: items between commas or on lines, or a YAML or JSON list.
import type { Typed } from './annotations.ts';
import { refusal } from './annotations.ts';

const MOST_GLOBS = 1000;
/** What people put between items, and what a file's name may hold too. */
const OTHER_SEPARATORS = ' \t\u00a0;|\uff0c\u3001';

export function readList({ text }: Typed): string[] {
  return itemsOf(text).map(unquoted);
}

/** Globs, with their braces expanded, and without a trailing slash. */
export function readGlobs({ subject, text }: Typed): string[] {
  const globs: string[] = [];
  for (const item of itemsOf(text)) {
    const words = item.split(' ').filter((word) => word !== '');
    const areEndings = words.every((word) => word.startsWith('*.') || word.startsWith('**/'));
    const whole = [item];
    for (const typed of areEndings ? words : whole) {
      const fault = faultOfGlob(typed);
      if (fault !== '') throw refusal(subject, typed, fault);
      if (!expand(unquoted(typed), globs)) {
        throw refusal(subject, text, `stands for more than ${MOST_GLOBS} globs`);
      }
    }
  }
  return globs.map((glob) => (glob.startsWith('/') ? '/' : '') + partsOf(glob).join('/'));
}

/** The same, for globs that are relative to an artifact's path. */
export function readInnerGlobs(typed: Typed): string[] {
  const globs = readGlobs(typed);
  for (const glob of globs) {
    if (glob !== '' && !glob.startsWith('/') && !partsOf(glob).includes('..')) continue;
    const fault = "must name something inside the artifact, relative to the artifact's path";
    throw refusal(typed.subject, glob === '' ? typed.text : glob, fault);
  }
  return globs;
}

export function partsOf(path: string): string[] {
  return path.split('/').filter((part) => part !== '' && part !== '.');
}

/** They keep their quotes. */
function itemsOf(text: string): string[] {
  const isBracketed = text.startsWith('[') && endOfGroup(text, 0) === text.length - 1;
  const lines = (isBracketed ? text.slice(1, -1) : text).split('\n').map((line) => line.trim());
  return lines
    .filter((line) => !line.startsWith('# '))
    .flatMap((line) => splitAtCommas(line.startsWith('- ') ? line.slice(2) : line))
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

/** Not at those in quotes, braces or brackets. */
function splitAtCommas(text: string): string[] {
  const items: string[] = [];
  let start = 0;
  let isAtStart = true;
  for (let at = 0; at <= text.length; at++) {
    const character = text.charAt(at);
    if (at === text.length || character === ',') {
      items.push(text.slice(start, at));
      start = at + 1;
    } else if (isAtStart && isQuote(character)) at = Math.max(at, text.indexOf(character, at + 1));
    else if (character === '{' || character === '[') {
      const end = endOfGroup(text, at);
      at = end < 0 ? text.length - 1 : end;
    }
    isAtStart = character === ',' || (isAtStart && character === ' ');
  }
  return items;
}

/** Where the brace or bracket at `start` is closed. -1 if it isn't. */
function endOfGroup(text: string, start: number): number {
  const opening = text.charAt(start);
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    if (text.charAt(at) === opening) depth++;
    if (text.charAt(at) === (opening === '{' ? '}' : ']') && --depth === 0) return at;
  }
  return -1;
}

function isQuote(character: string): boolean {
  return character === '"' || character === "'";
}

function unquoted(item: string): string {
  const isQuoted = item.length > 1 && isQuote(item.charAt(0)) && item.endsWith(item.charAt(0));
  return isQuoted && !item.slice(1, -1).includes(item.charAt(0)) ? item.slice(1, -1) : item;
}

function faultOfGlob(typed: string): string {
  const glob = unquoted(typed);
  if (glob.includes('{{') && !glob.includes(',')) return 'has a tag that was not substituted';
  if (glob.includes('\\')) return 'has a backslash; separate folders with /';
  if (glob.startsWith('!')) return 'is negated; use include and exclude';
  if (glob !== '' && '"\'\u201c\u2018`'.includes(glob.charAt(0))) return 'has a stray quote';
  if (partsOf(glob).some((part) => part.lastIndexOf('[') > part.lastIndexOf(']'))) {
    return 'has a [ without a ]';
  }
  if (splitAtCommas(glob).length > 1) return 'has a comma in quotes; quote each glob by itself';
  // Even quotes don't make one name of `*.env *.pem`.
  const isQuoted = typed !== glob && !(glob.startsWith('*.') && glob.includes(' *.'));
  let depth = 0;
  for (let at = 0; at < glob.length; at++) {
    const character = glob.charAt(at);
    if (character === '{' || character === '}') depth += character === '{' ? 1 : -1;
    if (depth < 0) break;
    if (OTHER_SEPARATORS.includes(character) && depth === 0 && !isQuoted) {
      return 'may be one glob or several; put commas between several, or one in quotes';
    }
  }
  return depth === 0 ? '' : 'has a brace without its partner';
}

/** Adds each glob that the braces stand for. False if those are too many. */
function expand(glob: string, into: string[]): boolean {
  const start = glob.indexOf('{');
  const end = start < 0 ? -1 : endOfGroup(glob, start);
  if (end < 0) return into.push(glob) <= MOST_GLOBS;
  return splitAtCommas(glob.slice(start + 1, end)).every((choice) =>
    expand(glob.slice(0, start) + choice.trim() + glob.slice(end + 1), into),
  );
}
