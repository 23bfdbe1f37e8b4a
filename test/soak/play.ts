import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { refuse } from '../support/fake-api.ts';
import { listen } from '../support/listen.ts';
import { CONTAINER, eventually, run } from '../support/process.ts';
import { scratchPod } from '../support/scratch-pod.ts';
import { parameterOutputs } from '../support/task-result.ts';

const GRACE_MS = 1000;
const SHAPES = {
  plain: {},
  sidecar: { sidecars: [{ name: 'other' }] },
  containerSet: {
    containerSet: { containers: [{ name: 'other' }, { name: 'main', dependencies: ['other'] }] },
  },
};

/** Plays the kubelet, the controller and bad luck for one plan. Each container has a PID namespace. */
export async function playStep(t, plan) {
  const env = {
    ARGO_INCLUDE_SCRIPT_OUTPUT: 'true',
    ARGO_TERMINATION_GRACE_PERIOD_SECONDS: String(GRACE_MS / 1000),
  };
  const store = await startStore(t);
  const template = { ...SHAPES[plan.shape], outputs: parameterOutputs({ p: 'p' }) };
  if (plan.hasUploads) {
    template.archiveLocation = { archiveLogs: true, http: { url: `${store.url}/logs` } };
    template.outputs.artifacts = [
      { name: 'file', path: 'p', archive: { none: {} }, http: { url: `${store.url}/file` } },
    ];
  }
  const pod = await scratchPod(t, template, { env });
  const containers = new Map();
  const struck = new Set();
  let isBeingStopped = false;
  injectApiFaults(pod.api, plan.faults);

  const deadline = plan.events.find(({ what }) => what === 'deadline');
  const waitEnv = deadline && { ARGO_DEADLINE: new Date(Date.now() + deadline.at).toISOString() };
  containers.set(
    'wait',
    contain(pod.wait({ prefix: CONTAINER, env: waitEnv, flags: ['--request-timeout', '2s'] })),
  );
  const starting = sleep(plan.mainStartsAt ?? 0).then(() => {
    if (plan.mainStartsAt === undefined || isBeingStopped) return;
    const other = { sidecar: 'sleep 600', containerSet: 'sleep 0.1' }[plan.shape];
    if (other)
      containers.set('other', contain(pod.sh(other, { name: 'other', prefix: CONTAINER })));
    containers.set('main', contain(pod.sh(plan.script, { prefix: CONTAINER })));
  });

  const signal = (name, what) => containers.get(name)?.signal(what);
  const sigkill = (name) => struck.add(name) && signal(name, 'SIGKILL');
  const exec = (name, number) =>
    containers.get(name)?.exec(t, [pod.shim, 'kill', '--root', pod.root, number, '1']);
  const everyone = () => [...containers.keys()].sort();
  const graceOrEnd = () =>
    Promise.race([
      sleep(GRACE_MS),
      Promise.all([...containers.values()].map(({ exited }) => exited)),
    ]);
  const actions = {
    async stop() {
      isBeingStopped = true;
      for (const name of everyone()) await exec(name, '15');
      await graceOrEnd();
      for (const name of everyone()) await exec(name, '9');
    },
    async deleted() {
      isBeingStopped = true;
      await Promise.all(everyone().map((name) => signal(name, 'SIGTERM')));
      await graceOrEnd();
      for (const name of everyone()) if (containers.get(name).isRunning()) await sigkill(name);
    },
    async freezeMain() {
      await signal('main', 'SIGSTOP');
      await sleep(700);
      await signal('main', 'SIGCONT');
    },
    deadline: () => {},
    termWait: () => signal('wait', 'SIGTERM'),
    hurryWait: () => exec('wait', '9'),
    killMain: () => exec('main', '9'),
    sigkillMain: () => sigkill('main'),
    sigkillWait: () => sigkill('wait'),
    deleteResult: () =>
      pod.api.stored?.metadata.labels['workflows.argoproj.io/report-outputs-completed'] ===
        'false' && (pod.api.stored = undefined),
  };
  const acting = plan.events.map(({ at, what }) => sleep(at).then(actions[what]));
  await starting;
  // The controller answers a main container's end with its kill sequence, which is also the only
  // news of an emissary that died before it could show a sign of life.
  const reacting = containers
    .get('main')
    ?.exited.then(() => sleep(plan.seed % 300))
    .then(actions.stop);

  const running = () => everyone().filter((name) => containers.get(name).isRunning());
  await eventually('the pod to end', () => running().length === 0).catch(() => {
    throw new Error(
      `${running()} didn't end: ${JSON.stringify(plan)}\n${containers.get('wait').output()}`,
    );
  });
  await Promise.all([...acting, reacting]);
  const codes = Object.fromEntries(
    await Promise.all(everyone().map(async (name) => [name, await containers.get(name).code()])),
  );
  return {
    codes,
    struck,
    result: pod.api.stored,
    stored: store.objects,
    message: pod.message('wait'),
    log: containers.get('wait').output(),
    written: pod.has('p') ? pod.read('p').trim() : undefined,
    printed: (await containers.get('main')?.ended)?.stdout.trim() ?? '',
  };
}

/** A container begins with our first instruction, which blocks signals. */
function contain(outer) {
  const first = eventually(
    'a container to start',
    () => {
      try {
        const [pid] = readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, 'utf8').split(
          ' ',
        );
        return (
          /^Name:\targoexec$/m.test(readFileSync(`/proc/${pid || 0}/status`, 'utf8')) &&
          !/^SigBlk:\s+0+$/m.test(readFileSync(`/proc/${pid}/status`, 'utf8')) &&
          pid
        );
      } catch {
        return !outer.isRunning() && 'gone';
      }
    },
    { everyMs: 2 },
  );
  let wasKilled = false;
  return {
    ...outer,
    /** unshare can't pass a SIGKILL on as its own exit code. */
    code: async () => ((await outer.exited) === 1 && wasKilled ? 137 : outer.exited),
    async signal(name) {
      const pid = await first;
      wasKilled ||= name === 'SIGKILL';
      try {
        if (outer.isRunning()) process.kill(Number(pid), name);
      } catch {
        // It has just ended.
      }
    },
    async exec(t, argv) {
      const pid = await first;
      if (outer.isRunning())
        await run(t, ['nsenter', '--target', pid, '--pid', '--mount', ...argv]);
    },
  };
}

/** Keeps the text of every whole upload, by its path. */
async function startStore(t) {
  const objects = {};
  const server = createServer((request, response) => {
    const keep = (body) => {
      objects[request.url] = body.trim();
      response.end();
    };
    text(request).then(keep, () => {});
  });
  return { objects, url: `http://127.0.0.1:${await listen(t, server)}` };
}

function injectApiFaults(api, faults) {
  const startedAt = performance.now();
  api.fault = (request, response) => {
    const now = performance.now() - startedAt;
    const what = faults.find(({ from, forMs }) => now >= from && now < from + forMs)?.what;
    if (typeof what === 'number') return refuse(response, what, 'injected');
    if (what === 'lostAnswer') api.apply(request);
    if (what === 'lostAnswer' || what === 'reset') response.destroy();
    return what !== undefined;
  };
}
