import { existsSync } from 'node:fs';
import { quote } from '../base/errors.ts';
import { textAt } from '../base/json-path.ts';
import { system } from '../osspecific/system.ts';
import type { LocalContainer, PodSpec } from './pod-spec.ts';
import type { Runtime, Scratch } from './runtime.ts';
import { runToEnd } from './runtime.ts';

/** Runs each container's command as a process of this machine. */
export function hostRuntime(pod: PodSpec, { root, paths, logFlags }: Scratch): Runtime {
  const containers = pod.containers.filter(
    ({ role, command }) => role !== 'sidecar' || command.length > 0,
  );
  containers.forEach(check);
  const images = [...new Set(containers.map(({ image }) => image))].filter(Boolean).join(', ');
  const mounts = new Set(
    containers.flatMap((each) => each.mounts).map((each) => textAt(each, 'mountPath')),
  );
  const others = pod.containers.filter(({ role }) => role !== 'main');
  return {
    containers,
    mounts: [],
    inside: paths,
    notes: [
      `Running on this machine: the image${images && ` (${images})`} is not used.`,
      ...others.map((each) => {
        const subject = `The ${each.role === 'init' ? 'init container' : 'sidecar'} ${quote(each.name)}`;
        return containers.includes(each)
          ? `${subject} runs on this machine too.`
          : `${subject} is not started: it has no command, so it needs --container.`;
      }),
      ...[...mounts].map((path) => `No volume is mounted at ${path} without --container.`),
    ],
    run({ json, command, args, takesScript, env }, base) {
      const argv = [...command, ...args, ...(takesScript ? [paths.script] : [])];
      return runToEnd(
        `${paths.shared}/${system.installedName}`,
        ['--root', root, ...logFlags, 'emissary', '--', ...argv],
        {
          cwd: textAt(json, 'workingDir') || undefined,
          env: { ...process.env, ...base, ...Object.fromEntries(env) },
        },
      );
    },
    [Symbol.asyncDispose]: async () => {},
  };
}

function check({ json, name, command }: LocalContainer): void {
  if (command.length === 0) {
    throw new Error(
      `container ${quote(name)} has no command: to take its image's, use --container`,
    );
  }
  const folder = textAt(json, 'workingDir');
  if (folder !== '' && !existsSync(folder)) {
    throw new Error(
      `the workingDir of container ${quote(name)}, ${folder}, is not on this machine`,
    );
  }
}
