import { expect, inject, test } from 'vitest';
import { run } from '../../support/process.ts';

// There is no kubeconfig here, so each of these is refused before any request.
test.concurrent.for([
  [['stop'], 'name a workflow, or one of its pods with --pod'],
  [['terminate', ''], '"" is not the name of a workflow'],
  [['sweep', 'a,b!=c'], '"a,b!=c" is not the name of a workflow'],
  [['stop', 'flow', '--pod', ''], '"" is not the name of a pod'],
  [['deadline', 'flow'], 'deadline takes a workflow and a time'],
  [['deadline', 'flow', '2h'], '"2h" is not a deadline such as +2h'],
  [['deadline', 'flow', '+2days'], '"+2days" is not a duration'],
  [['deadline', 'flow', '+99999999h'], 'is too far off'],
  [['deadline', 'flow', '2030-02-30T00:00:00Z'], 'is not a time'],
  [['deadline', 'flow', '0001-01-01T00:00:00Z'], 'has passed: to end a step now, use terminate'],
  [['sweep', '-o', 'yaml'], '--output: "yaml" is neither table nor json'],
  [['sweep', '--older-than', 'soon'], '--older-than: "soon" is not a duration'],
  [['sweep'], 'found no API server'],
])('control %j is refused, with the reason', async ([words, reason], t) => {
  const { code, stderr } = await run(t, [inject('install').alone, 'control', ...words]);
  expect([code, stderr]).toEqual([64, expect.stringContaining(reason)]);
});
