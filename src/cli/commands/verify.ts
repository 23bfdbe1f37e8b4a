import { parseDuration } from '../../base/duration.ts';
import { quote } from '../../base/errors.ts';
import { Cluster } from '../../control/cluster.ts';
import { formatTable } from '../../control/table.ts';
import type { VerifyRequest } from '../../control/verify/setting.ts';
import type { Trial } from '../../control/verify/verify.ts';
import { verify as runChecks } from '../../control/verify/verify.ts';
import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import { readList } from '../../pod/lists.ts';
import { openApi } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { EXIT_PARTLY_FAILED, readPrinter } from '../report.ts';

interface Options {
  image: string;
  stepImage?: string;
  serviceAccount?: string;
  instanceId?: string;
  windows?: boolean;
  keep?: boolean;
  compare: boolean;
  only?: string;
  timeout: string;
  output: string;
}

const BUSYBOX = 'busybox:1.37';
/** Kubernetes' own tests use it, and it has images for Windows. */
const WINDOWS_BUSYBOX = 'registry.k8s.io/e2e-test-images/busybox:1.36.1-1';
const SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };

export async function verify(context: Context, options: Options): Promise<void> {
  const print = readPrinter(options.output);
  const request = readRequest(options);
  const cluster = new Cluster(await openApi(context), context.log);
  const interruption = new AbortController();
  for (const [name, number] of Object.entries(SIGNALS)) {
    process.on(name, () => {
      if (!interruption.signal.aborted) say('Interrupted. Clearing up, which may take a minute.');
      interruption.abort(number);
    });
  }
  // A closed terminal must not end the clean-up.
  process.stderr.on('error', () => {});

  say(`Verifying ${request.image} in the namespace ${cluster.namespace}.`);
  let count = 0;
  const findings = await runChecks(
    cluster,
    request,
    interruption.signal,
    ({ check, status, message }, total) =>
      say(`[${++count}/${total}] ${check}: ${status}${status === 'ok' ? '' : `: ${message}`}`),
  );
  const lines = findings.map(({ check, status, message, fix, current, candidate }) => ({
    check,
    status,
    current: cellOf(current),
    candidate: cellOf(candidate),
    message: fix ? `${message}; fix: ${fix}` : message,
  }));
  await print(findings, formatTable(['check', 'status', 'current', 'candidate', 'message'], lines));
  if (interruption.signal.aborted)
    process.exitCode = exitCodeOfSignal(Number(interruption.signal.reason));
  else if (findings.some(({ status }) => status === 'fail')) process.exitCode = EXIT_PARTLY_FAILED;
}

function readRequest(options: Options): VerifyRequest {
  const isWindows = options.windows === true;
  const limitMs = parseDuration('--timeout', options.timeout);
  if (limitMs <= 0) throw new Error(`--timeout: ${quote(options.timeout)} leaves no time`);
  return {
    image: readImage('--image', options.image),
    stepImage: readImage(
      '--step-image',
      options.stepImage ?? (isWindows ? WINDOWS_BUSYBOX : BUSYBOX),
    ),
    serviceAccount: options.serviceAccount,
    instanceId: options.instanceId,
    isWindows,
    keepsFailed: options.keep === true,
    compares: options.compare,
    only: readList({ subject: '--only', text: options.only ?? '' }),
    limitMs,
  };
}

function readImage(flag: string, text: string): string {
  if (/^[\w[][\w.:/@[\]-]*$/.test(text.trim()) && !text.includes('//')) return text.trim();
  throw new Error(
    `${flag}: ${quote(text)} is not an image's name, such as registry.example/argoexec:v1`,
  );
}

function cellOf(trial: Trial | undefined): string {
  return trial ? `${trial.passed ? 'passed' : 'failed'} ${trial.seconds}s` : '';
}

/** A message may quote a container, which must not steer the terminal. */
function say(line: string): void {
  process.stderr.write(`${line.replace(/\p{Cc}+/gu, ' ')}\n`);
}
