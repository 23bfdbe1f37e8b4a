import { setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import type { Roots } from './settings.ts';
import { AS_IN_GO, trustedRoots } from './trust.ts';

/** Node drops an attempt to connect after this long, if the host has another address. */
const ATTEMPT_MS = 2000;

let isDone = false;

/**
 * For the connections that a library makes by itself: gives them our roots and rules of trust, and
 * time to reach a far host. Node has no setting for the rules, so its function is wrapped.
 */
export function configureLibraries(roots: Roots): void {
  if (isDone) return;
  isDone = true;
  setDefaultAutoSelectFamilyAttemptTimeout(ATTEMPT_MS);
  const tls = process.getBuiltinModule('node:tls');
  const create = tls.createSecureContext;
  tls.createSecureContext = (options) =>
    create({ ...options, ...AS_IN_GO, ca: options?.ca || trustedRoots(roots) });
}
