import { mkdirSync } from 'node:fs';
import { messageOf, quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, itemsOf, numberOf, textOf } from '../../base/json.ts';
import type { Location } from '../location.ts';
import type { StoreContext } from '../store.ts';
import { persist } from '../transfer/retry.ts';
import { prepareAccess } from './access.ts';
import { runGit, withoutPassword } from './run.ts';

type Git = (args: string[], input?: string) => Promise<string>;

/** Makes `folder`, which is absent or empty, a work tree with its `.git`. */
export async function cloneRepository(
  { json }: Location,
  folder: string,
  context: StoreContext,
): Promise<void> {
  const repo = textOf(field(json, 'repo'));
  const revision = textOf(field(json, 'revision'));
  const refspecs = itemsOf(field(json, 'fetch')).map(textOf);
  const depth = numberOf(field(json, 'depth'));
  const shallow = depth > 0 ? [`--depth=${depth}`] : [];
  const branches = branchOptions(json);
  const subject = withoutPassword(repo);

  using access = prepareAccess(json, repo, context);
  const invocation = { cwd: folder, env: access.variables, signal: context.signal };
  const git: Git = (args, input) =>
    persist(context, subject, () => runGit(args, invocation, input));
  const fetch = (wanted: string[]): Promise<string> =>
    git(['fetch', '-q', '--update-head-ok', ...shallow, '--', 'origin', ...wanted]);
  try {
    mkdirSync(folder, { recursive: true });
    await git([
      'clone',
      '-q',
      '--no-checkout',
      '--template=',
      ...shallow,
      ...branches,
      '--',
      repo,
      '.',
    ]);
    if (refspecs.length > 0) await fetch(refspecs);
    if ((await git(['for-each-ref', '--count=1'])) === '') {
      if (revision) await git(['symbolic-ref', 'HEAD', `refs/heads/${revision}`]);
      return;
    }
    if (revision) {
      await makeLocalBranches(git);
      await git(['checkout', '-qf', '--detach', await findCommit(git, revision, fetch)]);
    } else await git(['checkout', '-qf', 'HEAD']);
    if (flagOf(field(json, 'disableSubmodules'))) return;
    // `git submodule` is a shell script around this.
    await git(['submodule--helper', 'update', '--quiet', '--init', '--recursive']);
  } catch (error) {
    throw new Error(`failed to clone ${quote(subject)}: ${messageOf(error)}`, { cause: error });
  }
}

function branchOptions(json: Json): string[] {
  if (!flagOf(field(json, 'singleBranch'))) return ['--no-single-branch'];
  const branch = textOf(field(json, 'branch'));
  if (branch === '') throw new Error(`${json.at}: single branch mode without a branch specified`);
  return ['--single-branch', `--branch=${branch}`];
}

/** Steps count on every branch being there by its plain name. */
async function makeLocalBranches(git: Git): Promise<void> {
  const format = '--format=update refs/heads/%(refname:lstrip=3) %(objectname)';
  const lines = (await git(['for-each-ref', format, 'refs/remotes/origin'])).split('\n');
  const updates = lines.filter((line) => !line.startsWith('update refs/heads/HEAD '));
  await git(['update-ref', '--stdin'], updates.join('\n'));
}

async function findCommit(
  git: Git,
  revision: string,
  fetch: (wanted: string[]) => Promise<string>,
): Promise<string> {
  const resolve = async (name: string): Promise<string> =>
    (await git(['rev-parse', '--verify', '--end-of-options', `${name}^{commit}`])).trim();
  try {
    return await resolve(revision);
  } catch {
    // It may lie beyond the depth, or on no branch.
    await fetch([revision]).catch((error: unknown) => {
      throw new Error(`revision ${quote(revision)} was not found: ${messageOf(error)}`);
    });
    return resolve('FETCH_HEAD');
  }
}
