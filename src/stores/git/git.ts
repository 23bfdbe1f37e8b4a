import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, quote } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import type { GitLocation } from '../location.ts';
import type { StoreContext } from '../store.ts';
import { retryRequest } from '../transfer/persist.ts';
import { prepareAccess } from './access.ts';
import { runGit, withoutPassword } from './run.ts';

type Git = (args: string[], options?: { input?: string; env?: object }) => Promise<string>;
type Fetch = (wanted: string[]) => Promise<string>;

/** A repository names its submodules, so none may be read from the executor's own disk. */
const FOR_SUBMODULES = { GIT_ALLOW_PROTOCOL: 'http:https:ssh:git', GIT_LITERAL_PATHSPECS: '1' };
const DEEPEST_SUBMODULE = 10;

/** Makes `folder`, which is absent or empty, a work tree with its `.git`. */
export async function cloneRepository(
  location: GitLocation,
  folder: string,
  context: StoreContext,
): Promise<void> {
  const { repo, revision, depth } = location;
  const shallow = depth > 0 ? [`--depth=${depth}`] : [];
  const options = ['-q', '--no-checkout', ...shallow, ...branchOptions(location)];
  const subject = withoutPassword(repo);

  using access = await prepareAccess(location, context);
  const git: Git = (args, { input, env } = {}) =>
    retryRequest(
      context,
      () => subject,
      () => {
        const invocation = { cwd: folder, env: { ...access.variables, ...env }, input };
        return runGit(args, invocation, context.signal).catch((error: unknown) => {
          throw access.takeFailure() ?? error;
        });
      },
    );
  const fetch: Fetch = (wanted) =>
    git(['fetch', '-q', '--update-head-ok', ...shallow, '--', 'origin', ...wanted]);
  try {
    makeFolder(folder);
    await git(['clone', ...options, '--', repo, '.']);
    if (location.singleBranch) await fetch(['+refs/tags/*:refs/tags/*']);
    if (location.fetch.length > 0) await fetch(location.fetch);
    if ((await git(['for-each-ref', '--count=1'])) === '') {
      if (revision) await git(['symbolic-ref', 'HEAD', `refs/heads/${revision}`]);
    } else if (revision) await checkOut(git, fetch, folder, revision);
    else await git(['checkout', '-qf', 'HEAD']);
    await finishTree(git, folder, location.disableSubmodules ? 0 : DEEPEST_SUBMODULE);
  } catch (error) {
    throw new Error(`failed to clone ${quote(subject)}: ${messageOf(error)}`, { cause: error });
  }
}

function branchOptions({ singleBranch, branch, at }: GitLocation): string[] {
  if (!singleBranch) return ['--no-single-branch'];
  if (branch === '') throw new Error(`${at}: single branch mode without a branch specified`);
  return ['--single-branch', `--branch=${branch}`];
}

/** HEAD is left on the branch that `revision` names, and is otherwise detached. */
async function checkOut(git: Git, fetch: Fetch, folder: string, revision: string): Promise<void> {
  const remoteBranches = await makeLocalBranches(git);
  const name = revision.replace(/^refs\/heads\//, '');
  const commitOf = (text: string): Promise<string> =>
    git(['rev-parse', '--verify', '--end-of-options', `${text}^{commit}`]).then(
      (hash) => hash.trim(),
      () => '',
    );
  let commit = await commitOf(revision);
  // A tag of the same name comes first.
  const tip = await git(['show-ref', '--verify', '--hash', `refs/heads/${name}`]).catch(() => '');
  let isBranch = commit === tip.trim();
  if (commit === '') {
    // It may lie beyond the depth, or on no branch that was cloned.
    await fetch([revision]).catch((error: unknown) => {
      throw new Error(`revision ${quote(revision)} was not found: ${messageOf(error)}`);
    });
    commit = await commitOf('FETCH_HEAD');
    isBranch = readFileSync(join(folder, '.git/FETCH_HEAD'), 'utf8').includes("\tbranch '");
  }
  await git(['checkout', '-qf', ...(isBranch ? ['-B', name] : ['--detach']), commit]);
  if (isBranch && remoteBranches.includes(name)) {
    await git(['branch', '-q', `--set-upstream-to=refs/remotes/origin/${name}`]);
  }
}

/** Steps count on every branch being there by its plain name. Gives those names. */
async function makeLocalBranches(git: Git): Promise<string[]> {
  const listing = await git([
    'for-each-ref',
    '--format=%(refname:lstrip=3)',
    'refs/remotes/origin',
  ]);
  const names = listing.split('\n').filter((name) => name !== '' && name !== 'HEAD');
  const updates = names.map((name) => `update refs/heads/${name} refs/remotes/origin/${name}\n`);
  await git(['update-ref', '--stdin'], { input: updates.join('') });
  return names;
}

/** Adds a work tree's submodules, and takes the template's attributes out of it and of them. */
async function finishTree(git: Git, folder: string, levels: number): Promise<void> {
  const attributes = await git(['-C', folder, 'rev-parse', '--git-path', 'info/attributes']);
  rmSync(resolve(folder, attributes.replace(/\n$/, '')), { force: true });
  if (levels === 0 || !existsSync(join(folder, '.gitmodules'))) return;
  for (const path of await updateSubmodules(git, folder)) {
    await finishTree(git, join(folder, path), levels - 1);
  }
}

/**
 * As in Argo, every submodule in `.gitmodules` is checked out in full, whatever that file advises.
 * git's own recursion would also fail on a link to a commit that the file doesn't name.
 */
async function updateSubmodules(git: Git, folder: string): Promise<string[]> {
  const here = (...args: string[]): Promise<string> =>
    git(['-C', folder, ...args], { env: FOR_SUBMODULES });
  const settings = await here('config', '-z', '--blob=HEAD:.gitmodules', '--list');
  const named = captured(settings, /^submodule\..*\.path\n(.+)$/);
  const entries = named.length > 0 ? await here('ls-files', '-z', '--stage') : '';
  const paths = captured(entries, /^160000 [^\t]*\t(.+)$/).filter((path) => named.includes(path));
  if (paths.length === 0) return [];
  const options = ['--quiet', '--init', '--checkout', '--no-recommend-shallow'];
  // `git submodule` is a shell script around this.
  await here('submodule--helper', 'update', ...options, '--', ...paths);
  return paths;
}

function captured(records: string, pattern: RegExp): string[] {
  return records.split('\0').flatMap((record) => pattern.exec(record)?.[1] ?? []);
}
