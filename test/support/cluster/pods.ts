import { readFileSync } from 'node:fs';
import { hasStatus } from '../../../src/kube/api.ts';
import { eventually } from '../process.ts';
import { get, getText, IMAGE, request, tool } from './api.ts';
import { testNamespace } from './namespace.ts';
import { stepPod } from './step-pod.ts';

const PATIENCE = { limitMs: 150_000, everyMs: 200 };

/** A pod that a real controller made, as in `fixturePod('v4.1/sidecar')`. */
export function fixturePod(name) {
  const text = readFileSync(new URL(`../../fixtures/pods/${name}.json`, import.meta.url), 'utf8');
  return JSON.parse(
    text
      .replaceAll('localhost/argoexec:dev', IMAGE)
      .replaceAll('10.244.0.1:9000', process.env.LAB_S3_ENDPOINT),
  );
}

/** Starts a template's pod in a namespace of its own. `change` may edit the pod first. */
export async function startStep(t, template, { rules, variant, change, ...options } = {}) {
  const space = await testNamespace(t, rules, variant);
  const pod = stepPod(template, options);
  change?.(pod);
  return startPod(space, pod);
}

/** Also creates the Workflow that owns the pod, without which Kubernetes would collect it. */
export async function startPod(space, pod) {
  const name = pod.metadata.ownerReferences[0].name;
  const workflow = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Workflow',
    metadata: { name },
    spec: {},
  };
  const owner =
    (await get(`${space.argo}/workflows/${name}`)) ??
    (await request('POST', `${space.argo}/workflows`, workflow));
  await request(
    'POST',
    `${space.core}/pods`,
    JSON.parse(JSON.stringify(pod).replaceAll('"WORKFLOW_UID"', `"${owner.metadata.uid}"`)),
  ).catch((error) => {
    const refusal = /violates PodSecurity.*(hostPath|host namespaces|runAsUser=0)/.exec(
      error.message,
    );
    if (refusal) space.skipTest?.(`Pod Security forbids this test's own pod: ${refusal[1]}`);
    throw error;
  });
  return followPod(space, pod);
}

export function followPod(space, { metadata }) {
  const path = `${space.core}/pods/${metadata.name}`;
  const resultPath = `${space.argo}/workflowtaskresults/${metadata.annotations['workflows.argoproj.io/node-id']}`;
  const statusesOf = (pod) => [
    ...(pod?.status.initContainerStatuses ?? []),
    ...(pod?.status.containerStatuses ?? []),
  ];
  const step = {
    space,
    name: metadata.name,
    path,
    resultPath,
    pod: () => get(path),
    result: () => get(resultPath),
    status: async (container) => statusesOf(await get(path)).find(({ name }) => name === container),
    /** Empty for a container that has not started. */
    log: (container = 'main') =>
      getText(`${path}/log?container=${container}`).catch((error) => {
        if (hasStatus(error, 400) || hasStatus(error, 404)) return '';
        throw error;
      }),
    printed: (text, container) =>
      step.until(`"${text}" in the log`, async () => (await step.log(container)).includes(text)),
    running: (container) =>
      step.until(`${container} to run`, async () => (await step.status(container))?.state.running),
    terminated: (container) =>
      step.until(
        `${container} to end`,
        async () => (await step.status(container))?.state.terminated,
      ),
    reported: (check = () => true) =>
      step.until('the task result', async () => {
        const result = await step.result();
        return result && check(result) && result;
      }),
    exec: (container, ...argv) =>
      tool('kubectl', 'exec', '-n', space.name, metadata.name, '-c', container, '--', ...argv),
    /** What the controller does to stop one container. */
    kill: (container, signal) =>
      step.exec(
        container,
        container === 'wait' ? 'argoexec' : '/var/run/argo/argoexec',
        'kill',
        String(signal),
        '1',
      ),
    /** One round of the controller's kill sequence. */
    async killAll(signal) {
      await step.until(
        'the pod to start',
        async () => (await get(path)).status.phase !== 'Pending',
      );
      const running = (await get(path)).status.containerStatuses.filter(
        ({ state }) => state.running,
      );
      for (const { name } of running) await step.kill(name, signal);
    },
    /** Signals a container's first process from outside, as the kernel or the kubelet would. */
    async signalFromOutside(container, signal) {
      await step.running(container);
      const id = (await step.status(container)).containerID.split('//')[1];
      return tool('ctr', 'tasks', 'kill', '--signal', signal, id);
    },
    remove: (graceSeconds) =>
      request(
        'DELETE',
        graceSeconds === undefined ? path : `${path}?gracePeriodSeconds=${graceSeconds}`,
      ),
    gone: () => step.until('the pod to go', async () => !(await get(path))),
    /** Waits for the pod's end. Gives its phase, each container's exit code and message, and the task result. */
    async ended(limitMs) {
      const isOver = (pod) => ['Succeeded', 'Failed'].includes(pod?.status.phase) && pod;
      const pod = await step.until('the pod to end', async () => isOver(await get(path)), limitMs);
      const each = (key) =>
        Object.fromEntries(
          statusesOf(pod).map(({ name, state }) => [name, state.terminated?.[key]]),
        );
      return {
        pod,
        phase: pod.status.phase,
        codes: each('exitCode'),
        messages: each('message'),
        result: await step.result(),
      };
    },
    async until(
      what,
      check,
      limitMs = Number(process.env.ARGOEXEC_PATIENCE_MS ?? PATIENCE.limitMs),
    ) {
      try {
        return await eventually(what, check, { ...PATIENCE, limitMs });
      } catch (error) {
        const states = statusesOf(await get(path)).map(
          ({ name, state }) => `${name}: ${JSON.stringify(state)}`,
        );
        throw new Error(
          [error.message, ...states, (await step.log('wait')).slice(-2000)].join('\n'),
          { cause: error },
        );
      }
    },
  };
  return step;
}
