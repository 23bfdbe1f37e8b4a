import { parseDuration } from '../../base/duration.ts';
import { quote } from '../../base/errors.ts';
import { readParameterFile } from '../../local/parameter-file.ts';
import type { RunRequest } from '../../local/run-step.ts';
import { runStep } from '../../local/run-step.ts';
import { EXIT_ERROR } from '../../pod/exit-codes.ts';
import type { Context } from '../context.ts';
import { print } from '../print.ts';

interface Options {
  template?: string;
  task?: string;
  file?: string[];
  parameter?: string[];
  parameterFile?: string;
  set?: string[];
  deadline?: string;
  container?: boolean;
  engine?: string;
  volume?: string[];
  artifact?: string[];
  artifactDir: string;
  secretsDir?: string;
}

export async function run(context: Context, file: string, options: Options): Promise<void> {
  const { result, exitCode, waitError } = await runStep(
    readRequest(context, file, options),
    context,
  );
  if (result) await print(JSON.stringify(result, undefined, 2));
  if (waitError) context.log.fatal(waitError);
  // A Windows code may be above what Node takes.
  process.exitCode = (exitCode || (waitError ? EXIT_ERROR : 0)) | 0;
}

function readRequest({ connectionFlags }: Context, file: string, options: Options): RunRequest {
  const { engine, deadline, parameterFile } = options;
  const volumes = pairsOf('--volume', options.volume);
  const isInContainer = options.container === true || engine !== undefined;
  if (volumes.size > 0 && !isInContainer) throw new Error('--volume needs --container');
  return {
    file,
    otherFiles: options.file ?? [],
    template: options.template,
    task: options.task,
    namespace: connectionFlags.get('namespace')?.at(-1),
    parameters: new Map([
      ...(parameterFile === undefined ? [] : readParameterFile(parameterFile)),
      ...pairsOf('-p', options.parameter),
    ]),
    variables: pairsOf('--set', options.set),
    limitMs: deadline === undefined ? undefined : parseDuration('--deadline', deadline),
    container: isInContainer ? { engine, volumes } : undefined,
    artifacts: pairsOf('--artifact', options.artifact),
    artifactFolder: options.artifactDir,
    secretsFolder: options.secretsDir,
  };
}

function pairsOf(flag: string, texts: string[] = []): Map<string, string> {
  return new Map(
    texts.map((text) => {
      const equals = text.indexOf('=');
      if (equals < 1) throw new Error(`${flag}: ${quote(text)} is not of the form name=value`);
      return [text.slice(0, equals), text.slice(equals + 1)];
    }),
  );
}
