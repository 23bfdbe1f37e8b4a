import { quote } from '../base/errors.ts';
import type { Peer } from '../channel/life.ts';
import { SIGTERM } from '../osspecific/signals.ts';
import { exitCodeOfSignal, ExitError } from '../pod/exit-codes.ts';
import type { Member } from '../pod/template.ts';
import type { Inbox } from './inbox.ts';

/**
 * Under Argo's executor the dependents of a killed member wait until the controller's SIGTERM.
 * A lack of memory kills that executor too.
 * With this code their nodes are Failed, as there, and with 64 they would be Error.
 */
const AFTER_KILLED_DEPENDENCY = exitCodeOfSignal(SIGTERM);

/** Throws as soon as one of them fails. False if the step is told to end first. */
export function awaitDependencies(members: Member[], container: string, inbox: Inbox): boolean {
  const names = dependenciesOf(members, container);
  const all = names.slice();
  for (let at = 0; at < all.length; at++) {
    for (const name of dependenciesOf(members, all[at] ?? '')) {
      if (!all.includes(name)) all.push(name);
    }
  }
  const ancestors = all.map((name) => inbox.follow(name));
  const peers = ancestors.filter((peer) => names.includes(peer.name));
  return inbox.waitUntil(() => {
    // Not `every`: a later one may fail while an earlier one still runs.
    const failure = peers.map(failureOf).find((cause) => cause !== '');
    // Second, since a dependency may have failed only because one of these was killed.
    for (const ancestor of ancestors) {
      const { phase, exitCode } = ancestor.state();
      const subject = `dependency ${quote(ancestor.name)}`;
      if (phase === 'lost') {
        const cause = `${subject} was killed before it could report an exit code`;
        throw new ExitError(cause, AFTER_KILLED_DEPENDENCY);
      }
      if (exitCode !== 0 && ancestor.ranOutOfMemory()) {
        throw new ExitError(`${subject} ran out of memory`, AFTER_KILLED_DEPENDENCY);
      }
    }
    if (failure !== undefined) throw new Error(`${failure}`);
    return peers.every((peer) => hasSucceeded(peer));
  }, Infinity);
}

function dependenciesOf(members: Member[], container: string): string[] {
  const member = members.find((candidate) => candidate.name === container);
  return member === undefined ? [] : member.dependencies;
}

function failureOf(peer: Peer): string {
  const { exitCode } = peer.state();
  if (exitCode === 0) return '';
  return `dependency ${quote(peer.name)} exited with non-zero code: ${exitCode}`;
}

function hasSucceeded(peer: Peer): boolean {
  const state = peer.state();
  return state.phase === 'exited' && state.exitCode === 0;
}
