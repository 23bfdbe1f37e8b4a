import { readFileSync, statSync } from 'node:fs';
import { basename, extname, join, normalize, resolve } from 'node:path/win32';
import type { Environment } from '../../base/environment.ts';
import { publishFile } from '../../base/files.ts';
import type { Launch, LaunchRequest } from '../host.ts';
import { NOT_IN_PATH, notFoundError } from '../host.ts';
import { joinArguments, joinBatchArguments } from './command-line.ts';

const DEFAULT_EXTENSIONS = '.com;.exe;.bat;.cmd';

/** The launch's `argv` has one item: the whole command line. */
export function locate(request: LaunchRequest, env: Environment): Launch {
  const words = request.argv.map((word) => word.toString());
  const name = words[0] ?? '';
  const program = findProgram(name, env);
  const args = withRunnableScript(
    basename(program, extname(program)).toLowerCase(),
    words.slice(1),
    request,
  );
  if (!/\.(bat|cmd)$/i.test(program)) {
    // cmd would take a slash in its own name for the start of a switch.
    return launchOf(program, joinArguments([name.replace(/\//g, '\\'), ...args]));
  }
  const cmd = join(env('SystemRoot') || 'C:\\Windows', 'System32', 'cmd.exe');
  return launchOf(cmd, `cmd.exe /d /e:on /v:off /s /c ${joinBatchArguments([program, ...args])}`);
}

function launchOf(program: string, commandLine: string): Launch {
  return { program: Buffer.from(program), argv: [Buffer.from(commandLine)] };
}

function findProgram(name: string, env: Environment): string {
  const isPath = /[:\\/]/.test(name);
  const extensions = listOf(env('PATHEXT') || DEFAULT_EXTENSIONS);
  // In PATH, a file with no extension is usually the Unix script beside `npm.cmd` and its like.
  const endings = extname(name) ? ['', ...extensions] : [...extensions, ...(isPath ? [''] : [])];
  for (const folder of isPath ? ['.'] : listOf(env('PATH'))) {
    const found = endings.map((ending) => resolve(folder, name + ending)).find(isFile);
    if (found !== undefined) return found;
  }
  throw notFoundError(name, isPath ? 'file does not exist' : NOT_IN_PATH);
}

function listOf(variable: string): string[] {
  return variable
    .replace(/"/g, '')
    .split(';')
    .filter((item) => item !== '');
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The controller's script has no extension, and neither PowerShell nor cmd runs such a file. */
function withRunnableScript(shell: string, args: string[], request: LaunchRequest): string[] {
  const at = args.findIndex((arg) => normalize(arg) === normalize(request.script));
  if (at < 0 || !['powershell', 'pwsh', 'cmd'].includes(shell)) return args;
  const isCmd = shell === 'cmd';
  const source = readFileSync(request.script, 'utf8');
  // cmd loses labels in a file with bare LFs, and Windows PowerShell takes UTF-8 only with a mark.
  const text = isCmd ? source.replace(/\r?\n/g, '\r\n') : source.replace(/^\uFEFF?/, '\uFEFF');
  const copy = resolve(request.scratch, isCmd ? 'script.cmd' : 'script.ps1');
  publishFile(copy, Buffer.from(text), 0o755);

  const runSwitch = isCmd ? /^(\/\w(:\w+)?)*\/[ck]/i : /^[-/](f|fil?|file|c|com\w*)$/i;
  const hasSwitch = args.slice(0, at).some((arg) => runSwitch.test(arg));
  return args.toSpliced(at, 1, ...(hasSwitch ? [] : [isCmd ? '/c' : '-File']), copy);
}
