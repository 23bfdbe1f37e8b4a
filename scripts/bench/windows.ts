// Both executors' Windows emissaries, side by side under Wine.
import { copyFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import startWindows from '../../test/windows/support/setup.ts';
import { privateMemory } from './observe.ts';
import type { Row } from './table.ts';

interface Wine {
  folder: string;
  port: number;
  secret: string;
  obstacle?: string;
}

const SETTLE_MS = 20_000;
const VARIABLES = { ARGO_CONTAINER_NAME: 'main', ARGO_TEMPLATE: '{"container":{}}' };

export async function benchWindows(): Promise<Row[]> {
  const program = process.env.UPSTREAM_ARGOEXEC_EXE;
  if (!program) throw new Error("set UPSTREAM_ARGOEXEC_EXE to the path of Argo's argoexec.exe");
  const provided = new Map<string, Wine>();
  await using stack = new AsyncDisposableStack();
  const stop = await startWindows({ provide: provided.set.bind(provided) });
  const wine = provided.get('windows');
  if (wine.obstacle) throw new Error(wine.obstacle);
  stack.defer(stop);

  copyFileSync(program, join(wine.folder, 'upstream.exe'));
  await start(wine, ['C:\\app\\argoexec.exe', 'init'], /"ended":0/);
  const [ours, upstream] = await Promise.all(
    ['C:\\var\\run\\argo\\argoexec.exe', 'C:\\upstream.exe'].map((each) => measure(wine, each)),
  );
  const [ourSize, theirSize] = [join(wine.folder, 'var/run/argo/argoexec'), program].map(
    (path) => statSync(path).size,
  );
  return [
    {
      name: 'Windows: what `init` copies',
      unit: 'MB',
      ours: ourSize / 1e6,
      upstream: theirSize / 1e6,
    },
    {
      name: 'Windows: private memory of the emissary',
      unit: 'MiB',
      ours: ours.emissary,
      upstream: upstream.emissary,
      limit: ours.command,
    },
    // Wine reads a program into private memory, where Windows maps its file.
    {
      name: "Windows: that, less the program's own size",
      unit: 'MiB',
      ours: ours.emissary - ourSize / 2 ** 20,
      upstream: upstream.emissary - theirSize / 2 ** 20,
      target: 1 / 4,
    },
  ];
}

/** The command does nothing, so its memory is what Wine adds to any process. */
async function measure(wine: Wine, program: string): Promise<Record<string, number>> {
  const mark = crypto.randomUUID();
  await start(wine, [program, 'emissary', '--', 'C:\\tools\\probe.exe', 'idle', mark], /ready \d/);
  await sleep(SETTLE_MS);
  return {
    emissary: privateMemory(processWith(mark, 'emissary')),
    command: privateMemory(processWith(mark, 'idle')),
  };
}

function processWith(mark: string, firstArgument: string): string {
  const found = readdirSync('/proc').find((pid) => {
    try {
      const words = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
      return words[1] === firstArgument && words.includes(mark);
    } catch {
      return false;
    }
  });
  if (!found) throw new Error(`no process runs "${firstArgument}"`);
  return found;
}

/** Resolves once test/windows/support/runtime.mjs tells `awaited` of the process. */
function start({ port, secret }: Wine, argv: string[], awaited: RegExp): Promise<void> {
  const socket = connect(port, '127.0.0.1').unref();
  socket.write(`${JSON.stringify({ argv, env: VARIABLES, cwd: 'C:\\', secret })}\n`);
  const told: string[] = [];
  return new Promise((resolve, reject) => {
    createInterface({ input: socket })
      .on('error', reject)
      .on('line', (line) => {
        told.push(line);
        if (awaited.test(line)) resolve();
        else if (line.includes('"ended"')) reject(new Error(`${argv[0]} ended: ${told.join('')}`));
      });
  });
}
