import type { Files } from '../osspecific/host.ts';
import { join, kindOf } from './walk.ts';

/** Globs, relative to a tree's root. One that matches a folder covers all that is in it. */
export interface Selection {
  /** Empty for everything. */
  include: string[];
  exclude: string[];
}

/** `inside` is for a name that counts only if it is a folder, and holds something that is selected. */
export type Verdict = 'yes' | 'no' | 'inside';

export const EVERYTHING: Selection = { include: [], exclude: [] };

export function selectsAll({ include, exclude }: Selection): boolean {
  return include.length === 0 && exclude.length === 0;
}

export function judge({ include, exclude }: Selection, name: string): Verdict {
  const parts = partsOf(name);
  if (exclude.some((glob) => matchPath(glob, parts) === 'yes')) return 'no';
  const verdicts = include.map((glob): string => matchPath(glob, parts));
  if (include.length === 0 || verdicts.includes('yes')) return 'yes';
  return verdicts.includes('inside') ? 'inside' : 'no';
}

/** `files`, with the folders under `root` listing only what is selected. */
export function selecting(files: Files, root: string, selection: Selection): Files {
  return new Selector(files, root, selection).files();
}

/** Applies a selection to one tree, and remembers what its globs have matched. */
export class Selector {
  hasLeftOut = false;
  private readonly all: Files;
  private readonly root: Buffer;
  private readonly typed: Selection;
  private meant: Selection;
  /** For each glob of `include`, and then of `exclude`. */
  private readonly hasMatched: boolean[];

  constructor(files: Files, root: string, selection: Selection) {
    this.all = files;
    this.root = Buffer.from(root);
    this.typed = selection;
    this.meant = selection;
    this.hasMatched = selection.include.concat(selection.exclude).map(() => false);
  }

  files(): Files {
    const all = this.all;
    if (selectsAll(this.typed)) return all;
    return {
      status: all.status,
      list: (path) => this.list(path),
      readLink: all.readLink,
      open: all.open,
      statusOfOpen: all.statusOfOpen,
    };
  }

  /** The globs that no name has matched so far, each after its option, as in `exclude *.pem`. */
  unmatched(): string[] {
    return describeGlobs(this.typed).filter((_glob, index) => !(this.hasMatched[index] ?? true));
  }

  private list(path: Buffer): Buffer[] {
    const children = this.all.list(path);
    if (path.length === this.root.length) {
      const names = children.map((child) => child.toString());
      this.meant = asMeant(this.typed, this.root.toString(), (name) => names.includes(name));
    }
    const selected = children.filter((child) => this.isSelected(join(path, child)));
    if (selected.length < children.length) this.hasLeftOut = true;
    return selected;
  }

  private isSelected(path: Buffer): boolean {
    const name = path.subarray(this.root.length).toString();
    if (this.hasMatched.includes(false)) this.noteMatches(partsOf(name));
    const verdict = judge(this.meant, name);
    if (verdict !== 'inside') return verdict === 'yes';
    try {
      if (kindOf(this.all.status(path, false)) !== 'folder') return false;
      return this.all.list(path).some((child) => this.isSelected(join(path, child)));
    } catch {
      // The walk meets the same fault, and knows what it means.
      return true;
    }
  }

  private noteMatches(parts: string[]): void {
    this.meant.include.concat(this.meant.exclude).forEach((glob, index) => {
      if (this.hasMatched[index] ?? true) return;
      this.hasMatched[index] = matchPath(glob, parts) === 'yes';
    });
  }
}

export function describeGlobs({ include, exclude }: Selection): string[] {
  return include.map((glob) => `include ${glob}`).concat(exclude.map((glob) => `exclude ${glob}`));
}

/** For the folder `/tmp/out`, `out/*.pem` means `*.pem`, unless it has an `out` of its own. */
export function asMeant(typed: Selection, root: string, has: (name: string) => boolean): Selection {
  const folder = `/${partsOf(root.split('\\').join('/')).join('/')}`;
  const meant = (glob: string): string => {
    const parts = partsOf(glob);
    for (let count = parts.length - 1; count > 0 && !has(parts[0] ?? ''); count--) {
      if (folder.endsWith(`/${parts.slice(0, count).join('/')}`))
        return parts.slice(count).join('/');
    }
    return glob;
  };
  return { include: typed.include.map(meant), exclude: typed.exclude.map(meant) };
}

function partsOf(path: string): string[] {
  return path.split('/').filter((part) => part !== '');
}

/** Follows all ways through the glob at once, so that no name takes long. */
function matchPath(glob: string, parts: string[]): Verdict {
  const steps = glob.split('/');
  let reached = [0];
  for (const part of parts) {
    const next: number[] = [];
    for (let index = 0; index < reached.length; index++) {
      const at = reached[index] ?? 0;
      const step = steps[at] ?? '';
      if (step === '**' && at + 1 === steps.length) return 'yes';
      if (step === '**' && !reached.includes(at + 1)) reached.push(at + 1);
      const to = step === '**' ? at : matchesPart(step, part) ? at + 1 : -1;
      if (to === steps.length) return 'yes';
      if (to >= 0 && !next.includes(to)) next.push(to);
    }
    reached = next;
  }
  return reached.length > 0 ? 'inside' : 'no';
}

/** After a mismatch, only the last `*` needs to take one more character. */
function matchesPart(glob: string, part: string): boolean {
  let at = 0;
  let afterStar = -1;
  let starTakesTo = 0;
  for (let position = 0; position < part.length || glob.charAt(at) === '*';) {
    if (glob.charAt(at) === '*') {
      afterStar = ++at;
      starTakesTo = position;
      continue;
    }
    const size = matchCharacter(glob, at, part.charAt(position));
    if (size === 0 && afterStar < 0) return false;
    at = size > 0 ? at + size : afterStar;
    position = size > 0 ? position + 1 : ++starTakesTo;
  }
  return at === glob.length;
}

/** How much of the glob the character uses up. 0 if it doesn't match. */
function matchCharacter(glob: string, at: number, character: string): number {
  const wanted = glob.charAt(at);
  const end = wanted === '[' ? glob.indexOf(']', at + 2) : -1;
  if (end < 0) return wanted === '?' || wanted === character ? 1 : 0;
  const isNegated = '!^'.includes(glob.charAt(at + 1));
  const code = character.charCodeAt(0);
  let isListed = false;
  for (let index = at + (isNegated ? 2 : 1); index < end; index++) {
    const first = glob.charCodeAt(index);
    if (glob.charAt(index + 1) === '-' && index + 2 < end) index += 2;
    if (code >= first && code <= glob.charCodeAt(index)) isListed = true;
  }
  return isListed === isNegated ? 0 : end + 1 - at;
}
