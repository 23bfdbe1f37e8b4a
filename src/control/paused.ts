import { itemsOf, parseJson, textOf } from '../base/json.ts';
import type { Cluster } from './cluster.ts';
import { Monitors } from './monitors.ts';
import type { Pod, Scope } from './pod.ts';
import { listSteps } from './pod.ts';
import type { Outcome, Row } from './row.ts';
import { failure, mapSome, subjectOf } from './row.ts';

/** A row for each container that stays for a look inside. Only pods that may pause are asked. */
export async function listPaused(cluster: Cluster, scope: Scope): Promise<Row[]> {
  const monitors = new Monitors(cluster);
  const pods = (await listSteps(cluster, scope)).filter(({ mayPause }) => mayPause);
  const rows = await mapSome(pods, async (pod) => {
    const outcomes = await pausesIn(cluster, monitors, pod).catch((error: unknown) => [
      failure(error),
    ]);
    return outcomes.map((outcome) => ({ ...subjectOf(pod), ...outcome }));
  });
  return rows.flat();
}

async function pausesIn(cluster: Cluster, monitors: Monitors, pod: Pod): Promise<Outcome[]> {
  const { aux } = pod;
  const names = pod.containers
    .filter((each) => each.isWrapped && each.isRunning)
    .map(({ name }) => name);
  if (names.length === 0 || !aux?.isRunning || !(await monitors.followsAnnotation(pod, aux)))
    return [];
  const command = ['argoexec', 'control', 'read-pauses', ...names];
  const answer = await cluster.exec({ pod: pod.name, container: aux.name }, command);
  return itemsOf(parseJson(`the answer of ${aux.name}`, answer))
    .map(textOf)
    .flatMap((terms, index): Outcome[] =>
      terms === '' ? [] : [{ status: 'paused', message: `${names[index]} is paused ${terms}` }],
    );
}
