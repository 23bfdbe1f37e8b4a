import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, textOf } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import type { Api } from '../../kube/api.ts';
import { withRetries } from '../../kube/retry.ts';
import { watchObject } from '../../kube/watch.ts';
import type { NetworkSettings } from '../../net/settings.ts';
import { runHttp } from './http.ts';
import type { Outcome } from './node-result.ts';
import type { Plugin } from './plugins.ts';
import { runPlugins } from './plugins.ts';
import { Reporter } from './reporter.ts';
import { Tasks } from './tasks.ts';

export interface Agent {
  api: Api;
  network: NetworkSettings;
  log: Log;
  workflow: { name: string; uid: string };
  plugins: Plugin[];
  workers: number;
  patchEveryMs: number;
}

const COMPLETED_LABEL = 'workflows.argoproj.io/completed';
/** Keeps a watch that ends at once from becoming a busy loop. */
const REOPEN_MS = 1000;

/** Runs a workflow's HTTP and plugin templates until it completes. After `stop` it reports what it has, and throws. */
export async function runAgent(agent: Agent, stop: AbortSignal): Promise<void> {
  const { api, log, workflow } = agent;
  const path = `${api.argoPath('workflowtasksets')}/${encodeURIComponent(workflow.name)}/status`;
  const patch = async (nodes: object): Promise<void> =>
    void (await api.requestText('PATCH', path, { status: { nodes } }));
  const reporter = new Reporter(patch, agent.patchEveryMs, log);
  const tasks = new Tasks(
    (template, signal) => runTask(agent, template, signal),
    reporter,
    agent.workers,
    log,
  );
  const retrying = { giveUpAt: () => Infinity, log, signal: stop, doing: 'watch the task set' };
  try {
    while (!(await withRetries(retrying, () => follow(agent, tasks, stop)))) {
      await sleep(REOPEN_MS, undefined, { signal: stop });
    }
    log.info('the workflow is over', {});
  } catch (error) {
    // What is not reported would be run again by the next agent.
    await reporter.flush();
    throw error;
  }
}

/** Says whether the workflow is over, or else that the watch has ended. */
async function follow(
  { api, workflow }: Agent,
  tasks: Tasks,
  signal: AbortSignal,
): Promise<boolean> {
  using watch = await watchObject(api, api.argoPath('workflowtasksets'), workflow.name, { signal });
  for await (const { object, isDeleted } of watch) {
    const labels = field(field(object, 'metadata'), 'labels');
    if (isDeleted || textOf(field(labels, COMPLETED_LABEL)) === 'true') return true;
    tasks.update(field(field(object, 'spec'), 'tasks'), field(field(object, 'status'), 'nodes'));
  }
  return false;
}

async function runTask(agent: Agent, template: Json, signal: AbortSignal): Promise<Outcome> {
  const once = (phase: string, message: string): Outcome => ({
    result: { phase, message },
    requeueMs: 0,
  });
  try {
    const http = field(template, 'http');
    if (isPresent(http)) return { result: await runHttp(agent, http, signal), requeueMs: 0 };
    if (isPresent(field(template, 'plugin'))) {
      const workflow = { ...agent.workflow, namespace: agent.api.connection.namespace };
      const call = { workflow: { metadata: workflow }, template: template.value };
      return await runPlugins(agent, call, signal);
    }
    return once(
      'Error',
      'error processing task: agent cannot execute: unknown task type: neither http nor plugin',
    );
  } catch (error) {
    return once('Failed', messageOf(error));
  }
}
