import { spawn } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { BUILD, isInstalled } from '../../../scripts/build/tools.ts';
import { scratchFolder } from '../process.ts';

const JARS = join(BUILD, 'stores/hadoop/dependency');

export const obstacleToHadoop =
  isInstalled('javac') && existsSync(JARS)
    ? undefined
    : "needs JDK 17, and Hadoop's jars, which `npm run hadoop` gets with Maven";

const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xmx1g'];

/** A Java process for Hadoop's mini clusters. See Hadoop.java for the commands. */
export function startHadoop(t) {
  const folder = scratchFolder(t);
  const log = openSync(join(folder, 'log'), 'w');
  const program = ['-cp', join(JARS, '*'), join(import.meta.dirname, 'Hadoop.java')];
  const java = spawn('java', [...QUICK_START, `-Djava.io.tmpdir=${folder}`, ...program], {
    cwd: folder,
    stdio: ['pipe', 'pipe', log],
  });
  closeSync(log);
  const ended = new Promise((resolve) => java.on('exit', resolve));
  t.onTestFinished(() => java.kill('SIGKILL') && ended);
  java.stdin.on('error', () => {});
  const lines = createInterface(java.stdout)[Symbol.asyncIterator]();

  async function ask(...words) {
    java.stdin.write(`${words.join('\t')}\n`);
    for (let line; (line = (await lines.next()).value) !== undefined;) {
      if (line.startsWith('= FAILED')) break;
      if (line.startsWith('= ')) return line.slice(2);
    }
    throw new Error(
      `Hadoop failed to ${words[0]}: ${readFileSync(join(folder, 'log'), 'utf8').slice(-6000)}`,
    );
  }

  let clusters = 0;
  async function startCluster({ nameNodes = 1, dataNodes = 1, ...settings }) {
    const name = `cluster-${clusters++}`;
    const pairs = Object.entries(settings).map((pair) => pair.join('='));
    const ports = (await ask('start', name, nameNodes, dataNodes, ...pairs)).split(',');
    const copy = join(folder, 'copy');
    return {
      addresses: ports.map((port) => `localhost:${port}`),
      ask: (command, ...words) => ask(command, name, ...words),
      /** These two use Hadoop's own client. */
      read: (path) => ask('read', name, path, copy).then(() => readFileSync(copy)),
      write(path, bytes) {
        writeFileSync(copy, bytes);
        return ask('write', name, path, copy);
      },
    };
  }
  return { folder, ask, startCluster };
}
