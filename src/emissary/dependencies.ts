import { quote } from '../base/errors.ts';
import type { Peer } from '../channel/life.ts';
import type { Inbox } from './inbox.ts';

/** Throws as soon as one of them fails. False if the step is told to end first. */
export function awaitDependencies(names: string[], inbox: Inbox): boolean {
  const peers = names.map((name) => inbox.follow(name));
  // Not `every`: a later one may fail while an earlier one still runs.
  return inbox.waitUntil(() => peers.filter(hasSucceeded).length === peers.length, Infinity);
}

function hasSucceeded(peer: Peer): boolean {
  const state = peer.state();
  const dependency = `dependency ${quote(peer.name)}`;
  if (state.phase === 'lost') {
    throw new Error(`${dependency} was killed before it could report an exit code`);
  }
  if (state.phase === 'exited' && state.exitCode !== 0) {
    throw new Error(`${dependency} exited with non-zero code: ${state.exitCode}`);
  }
  return state.phase === 'exited';
}
