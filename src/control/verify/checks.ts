// A check's scripts test their own results, so that no log has to be read.
import type { Outcome, Step } from './outcome.ts';
import type { Executor, Setting } from './setting.ts';
import type { Template } from './templates.ts';
import {
  asks,
  atKey,
  container,
  inTurn,
  listing,
  ON_VOLUME,
  placed,
  shell,
  takes,
} from './templates.ts';

export interface Check {
  name: string;
  /** What a pass shows. */
  shows: string;
  /** A `both` check runs on each executor. An `extra` one is of a feature that the switch doesn't need. */
  kind: 'both' | 'candidate' | 'extra';
  needs?: 'repository' | 'bucket';
  /** Whether it chooses keys of its own, from the site's `keyPrefix`. */
  namesKeys?: boolean;
  /** The first is the entry point. One that is named `exit` is the exit handler. */
  templates: (setting: Setting) => Template[];
  /** A second workflow, which follows a pass and must succeed. */
  sequel?: (setting: Setting, first: Outcome) => Template[];
  /** The workflow is stopped once this holds of its step `first`. */
  stopWhen?: (first: Step) => boolean;
  /** Says what is wrong, for a workflow that is not simply to succeed. */
  fault?: (outcome: Outcome) => string | undefined;
}

/** A fault that says nothing of the executor. */
export const TOO_SLOW = "the pod didn't start in time";
const UNTIL_TOLD = 'sleep 150 & wait';
/** Longer than a node takes to pull the two images. */
const DEADLINE_SECONDS = 40;
const ARCHIVED = { archiveLocation: { archiveLogs: true } };
/** With a default, since a busy node may not have started the command yet. */
const EARLY = {
  outputs: {
    parameters: [{ name: 'early', valueFrom: { path: '/work/early', default: 'unwritten' } }],
  },
};
const ONE_ARTIFACT = { outputs: { artifacts: [{ name: 'out', path: '/work/out' }] } };
const MAKE_TREE = 'mkdir -p $out/sub; seq 5000 > $out/numbers; echo two > "$out/sub/a b"';
const SUM =
  '(cd $out 2>/dev/null && find . -type f -exec sha256sum {} + | sort || cat $out) | sha256sum';

/** The first workflow. It shows whether a step can run at all. */
export const START: Check = {
  name: 'start',
  shows: 'a step runs and reports',
  kind: 'both',
  templates: (setting) => [shell(setting, 'first', 'echo yes > /work/early', EARLY)],
  fault: (outcome) => unlessSucceeded(outcome) ?? unlessReported(outcome),
};

/** Has no line of its own. It shows what the repository's keys look like. */
export const STORE: Check = {
  name: 'store',
  shows: 'an artifact is saved',
  kind: 'both',
  templates: (setting) => [shell(setting, 'first', 'touch /work/out', ONE_ARTIFACT)],
};

/** The image runs as a step's own, since only then does a node's message tell of a failed pull. */
export const IMAGE: Check = {
  name: 'image',
  shows: 'the image can be pulled, and is argoexec-ts',
  kind: 'candidate',
  templates: ({ image }) => {
    const parameters = [
      { name: 'version', valueFrom: { parameter: '{{steps.first.outputs.result}}' } },
    ];
    return [
      { name: 'all', steps: [[{ name: 'first', template: 'first' }]], outputs: { parameters } },
      { name: 'first', container: { image, command: ['argoexec', 'version'] } },
    ];
  },
  fault: (outcome) =>
    unlessSucceeded(outcome) ??
    (outcome.steps.first?.result.includes('GoVersion: none')
      ? undefined
      : 'its argoexec is not argoexec-ts'),
};

/** The slowest come first. */
export const CHECKS: Check[] = [
  {
    name: 'deadline',
    shows: 'a step ends at its deadline, and its outputs are reported',
    kind: 'both',
    templates: (setting) => [
      shell(setting, 'first', `echo yes > /work/early; ${UNTIL_TOLD}`, {
        ...EARLY,
        activeDeadlineSeconds: DEADLINE_SECONDS,
      }),
    ],
    fault: (outcome) =>
      unlessFailedWith(outcome, /deadline/i) ??
      (outcome.steps.first?.hasRun ? unlessReported(outcome) : TOO_SLOW),
  },
  {
    name: 'checkpoint',
    shows: 'a retry resumes from a checkpoint',
    kind: 'extra',
    needs: 'bucket',
    templates: (setting) => [
      shell(
        setting,
        'first',
        'if [ {{retries}} = 0 ]; then mkdir -p /tmp/state; echo 7 > /tmp/state/epoch; sleep 12; exit 1; fi; grep 7 /tmp/state/epoch',
        {
          ...asks({ 'state.checkpoint': '1s' }),
          retryStrategy: { limit: '1' },
          outputs: { artifacts: [{ name: 'state', path: '/tmp/state' }] },
        },
      ),
    ],
  },
  {
    name: 'stop',
    shows: 'a stop ends a step with its outputs, and the exit handler runs',
    kind: 'both',
    templates: (setting) => [
      shell(setting, 'first', `echo yes > /work/early; ${UNTIL_TOLD}`, EARLY),
      shell(setting, 'exit', 'true'),
    ],
    stopWhen: ({ phase }) => phase === 'Running',
    fault: (outcome) =>
      unlessFailedWith(outcome, /shutdown/i) ??
      unlessReported(outcome) ??
      (outcome.steps.exit?.phase === 'Succeeded' ? undefined : "the exit handler didn't succeed"),
  },
  transfer('parts', 'an object that is stored in parts arrives whole', ({ repository }) => {
    // Past the size up to which the store gets one request.
    const mib = repository?.type === 'azure' ? 260 : 40;
    return { make: `dd if=/dev/urandom of=$out bs=1048576 count=${mib}`, archive: { none: {} } };
  }),
  transfer('tgz', 'a folder off the volumes arrives as a tgz', () => ({
    make: MAKE_TREE,
    path: '/tmp/out',
  })),
  transfer('zip', 'a folder arrives as a zip', () => ({ make: MAKE_TREE, archive: { zip: {} } })),
  transfer('file', 'a file arrives unpacked', () => ({
    make: 'seq 5000 > $out',
    archive: { none: {} },
  })),
  transfer('folder', 'a folder arrives as one object a file', () => ({
    make: MAKE_TREE,
    archive: { none: {} },
  })),
  crossing('reads-old', "the image reads the current executor's artifacts", 'current', 'candidate'),
  crossing('reads-new', "the current executor reads the image's artifacts", 'candidate', 'current'),
  {
    name: 'logs',
    shows: "a step's log is archived",
    kind: 'both',
    needs: 'bucket',
    templates: (setting) => [shell(setting, 'first', 'echo to-out; echo to-err >&2', ARCHIVED)],
    // The controller lets no step of the same workflow name a log.
    sequel: (setting, { keys: [key = ''] }) => [
      shell(setting, 'first', 'grep to-out /tmp/log; grep to-err /tmp/log', {
        inputs: { artifacts: [{ name: 'log', path: '/tmp/log', ...atKey(setting, key) }] },
      }),
    ],
  },
  {
    name: 'result',
    shows: "a script's result reaches the next step",
    kind: 'both',
    templates: (setting) =>
      inTurn(
        {
          name: 'first',
          script: { ...container(setting, ''), command: ['sh'], source: 'echo $((6 * 7))' },
          ...placed(setting),
        },
        shell(
          setting,
          'second',
          '[ "{{inputs.parameters.result}}" = 42 ]',
          takes({ result: 'result' }),
        ),
      ),
  },
  {
    name: 'parameters',
    shows: 'parameters are read from files, or take their defaults',
    kind: 'both',
    templates: (setting) => {
      const parameters = [
        { name: 'read', valueFrom: { path: '/tmp/value' } },
        { name: 'absent', valueFrom: { path: '/tmp/absent', default: 'none' } },
      ];
      return [shell(setting, 'first', 'echo "a b" > /tmp/value', { outputs: { parameters } })];
    },
    fault: (outcome) => {
      const values = JSON.stringify(outcome.steps.first?.parameters);
      return (
        unlessSucceeded(outcome) ??
        (values === '{"read":"a b","absent":"none"}' ? undefined : `the parameters are ${values}`)
      );
    },
  },
  {
    name: 'exit-code',
    shows: 'a failure keeps its exit code',
    kind: 'both',
    templates: (setting) => [shell(setting, 'first', 'exit 7')],
    fault: (outcome) => unlessFailedWith(outcome, /exit code 7\b/),
  },
  {
    name: 'sidecar',
    shows: 'a sidecar runs, and ends with the step',
    kind: 'both',
    templates: (setting) => [
      shell(setting, 'first', 'until [ -e /work/up ]; do sleep 1; done', {
        sidecars: [{ name: 'side', ...container(setting, 'touch /work/up; exec sleep 3600') }],
      }),
    ],
  },
  {
    name: 'container-set',
    shows: "a containerSet's member waits for its dependency",
    kind: 'both',
    templates: (setting) => {
      const member = (name: string, script: string): object => ({
        name,
        ...container(setting, script),
        volumeMounts: undefined,
      });
      const containers = [
        { ...member('main', '[ -e /work/done ]'), dependencies: ['before'] },
        member('before', 'sleep 1; touch /work/done'),
      ];
      return [
        {
          name: 'first',
          containerSet: { volumeMounts: ON_VOLUME, containers },
          ...placed(setting),
        },
      ];
    },
  },
  {
    name: 'daemon',
    shows: 'a daemon runs beside later steps, and its workflow ends',
    kind: 'both',
    templates: (setting) =>
      inTurn(
        shell(setting, 'first', 'exec sleep 3600', { daemon: true }),
        shell(setting, 'second', 'true'),
      ),
  },
  {
    name: 'resource',
    shows: "a resource step's kubectl reaches the API server",
    kind: 'both',
    templates: (setting) => {
      const manifest = JSON.stringify({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'never-made' },
      });
      // It asks the server about the kind, which takes no right, and creates nothing.
      const resource = { action: 'create', flags: ['--dry-run=client'], manifest };
      return [{ name: 'first', resource, ...placed(setting, {}) }];
    },
  },
  {
    name: 'data',
    shows: 'a data step lists the store',
    namesKeys: true,
    kind: 'both',
    needs: 'bucket',
    templates: (setting) => {
      const folder = `${setting.keyPrefix}-data-${setting.executor}`;
      const artifacts = [
        { name: 'out', path: '/work/out', ...atKey(setting, `${folder}/out.tgz`) },
      ];
      return inTurn(shell(setting, 'first', 'touch /work/out', { outputs: { artifacts } }), {
        name: 'second',
        data: listing(setting, folder, 'filter(data, # endsWith "out.tgz")'),
        ...placed(setting, {}),
      });
    },
    fault: (outcome) =>
      unlessSucceeded(outcome) ??
      (outcome.steps.second?.result.includes('out.tgz')
        ? undefined
        : 'the listing lacks the object'),
  },
  {
    name: 'live-logs',
    shows: 'a log is archived while its step runs',
    kind: 'extra',
    needs: 'repository',
    templates: (setting) => [
      shell(setting, 'first', 'echo early; sleep 60 & wait', {
        ...ARCHIVED,
        ...asks({ 'sync-logs': '1s' }),
      }),
    ],
    stopWhen: ({ phase, keys }) => phase === 'Running' && keys.length > 0,
    fault: (outcome) =>
      outcome.phase === 'Succeeded'
        ? 'the log came only at the end'
        : unlessFailedWith(outcome, /shutdown/i),
  },
  {
    name: 'cache',
    shows: 'a second step finds the cache of the first',
    kind: 'extra',
    needs: 'bucket',
    namesKeys: true,
    templates: (setting) => {
      const cached = {
        ...asks({ 'deps.cache': `${setting.keyPrefix}-cache`, 'deps.cache-files': '/tmp/lock' }),
        inputs: { artifacts: [{ name: 'lock', path: '/tmp/lock', raw: { data: 'v1' } }] },
        outputs: { artifacts: [{ name: 'deps', path: '/tmp/deps', optional: true }] },
      };
      const hit = '[ $ARGOEXEC_CACHE_DEPS = hit ] && grep 7 /tmp/deps/file';
      return inTurn(
        shell(setting, 'first', 'mkdir -p /tmp/deps; echo 7 > /tmp/deps/file', cached),
        shell(setting, 'second', orSay(hit, 'the cache was missed'), cached),
      );
    },
  },
  {
    name: 'preflight',
    shows: 'the store can be tried before a command starts',
    kind: 'extra',
    needs: 'bucket',
    templates: (setting) => [
      shell(setting, 'first', 'touch /work/out', {
        ...asks({ preflight: 'true' }),
        ...ONE_ARTIFACT,
      }),
    ],
  },
];

interface Cargo {
  /** A script that makes `$out`. */
  make: string;
  path?: string;
  archive?: object;
}

function transfer(name: string, shows: string, cargo: (setting: Setting) => Cargo): Check {
  const templates = (setting: Setting): Template[] => carry(setting, setting, [cargo(setting)]);
  return { name, shows, kind: 'both', needs: 'repository', templates };
}

function crossing(name: string, shows: string, from: Executor, to: Executor): Check {
  const cargo = [undefined, { zip: {} }, { none: {} }].map((archive): Cargo => ({
    make: MAKE_TREE,
    ...(archive && { archive }),
  }));
  const templates = (setting: Setting): Template[] =>
    carry({ ...setting, executor: from }, { ...setting, executor: to }, cargo);
  return { name, shows, kind: 'candidate', needs: 'repository', templates };
}

/** One step saves the artifacts, and the next compares their hashes. */
function carry(from: Setting, to: Setting, cargo: Cargo[]): Template[] {
  const items = cargo.map((each, at) => ({
    name: `a${at}`,
    path: `/work/out${at}`,
    loaded: `/tmp/in${at}`,
    ...each,
  }));
  const sums = (paths: string[]): string =>
    `for out in ${paths.join(' ')}; do ${SUM}; done | sha256sum`;
  const making = items.map(({ path, make }) => `out=${path}; ${make}`).join('; ');
  const outputs = {
    parameters: [{ name: 'sum', valueFrom: { path: '/work/sum' } }],
    artifacts: items.map(({ name, path, archive }) => ({ name, path, archive })),
  };
  const inputs = takes(
    { sum: 'parameters.sum' },
    Object.fromEntries(items.map(({ name, loaded }) => [name, loaded])),
  );
  const comparing = `[ "$(${sums(items.map(({ loaded }) => loaded))})" = "{{inputs.parameters.sum}}" ]`;
  return inTurn(
    shell(from, 'first', `${making}; ${sums(items.map(({ path }) => path))} > /work/sum`, {
      outputs,
    }),
    shell(to, 'second', orSay(comparing, 'the content differs'), inputs),
  );
}

function orSay(test: string, message: string): string {
  return `${test} || { echo ${message} > /dev/termination-log; exit 1; }`;
}

export function unlessSucceeded({ phase, message }: Outcome): string | undefined {
  return phase === 'Succeeded' ? undefined : message || `the workflow is ${phase}`;
}

function unlessFailedWith(outcome: Outcome, wanted: RegExp): string | undefined {
  const isRight = outcome.phase === 'Failed' && wanted.test(outcome.steps.first?.message ?? '');
  return isRight ? undefined : (unlessSucceeded(outcome) ?? 'the step succeeded, and was to fail');
}

function unlessReported({ steps }: Outcome): string | undefined {
  return steps.first?.parameters.early ? undefined : "the step's output parameter was not reported";
}
