import { quote } from '../base/errors.ts';
import { CONNECTION_FLAGS, GENERAL_FLAGS } from '../pod/flags.ts';
import { NEWER_CONTROLLER } from '../pod/programs.ts';

const FLAGS = GENERAL_FLAGS.concat(CONNECTION_FLAGS);

export interface CommandLine {
  command: string;
  /** As bytes, because the user's arguments needn't be text. */
  operands: Buffer[];
  flags: Map<string, string>;
  wantsHelp: boolean;
  /** Empty unless a flag is wrong. It matters only if the command is the shim's own. */
  mistake: string;
}

export function parseCommandLine(all: Buffer[]): CommandLine {
  const flags = new Map<string, string>();
  const line: CommandLine = { command: '', operands: [], flags, wantsHelp: false, mistake: '' };
  const words = all.map((argument) => argument.toString());
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    const isFlag = word.startsWith('-') && word !== '-';
    // From the user's command on, nothing is ours, with or without "--".
    if (word === '--' || (!isFlag && line.command === 'emissary')) {
      line.operands = line.operands.concat(all.slice(word === '--' ? at + 1 : at));
      break;
    }
    if (word === '--help' || word === '-h') line.wantsHelp = true;
    else if (isFlag) {
      const reading = readFlag(flags, words.slice(at, at + 2));
      at += reading.taken;
      if (line.mistake === '') line.mistake = reading.mistake;
    } else if (line.command === '') line.command = word;
    else line.operands = line.operands.concat(all.slice(at, at + 1));
  }
  return line;
}

export function notOurCommand(name: string): Error {
  return new Error(
    `${quote(name)} is not a command of this small copy of argoexec; ${NEWER_CONTROLLER}`,
  );
}

interface FlagReading {
  /** How many further words the flag took. */
  taken: number;
  mistake: string;
}

function readFlag(flags: Map<string, string>, words: string[]): FlagReading {
  const word = words[0] ?? '';
  const equals = word.indexOf('=');
  const name = equals < 0 ? word : word.slice(0, equals);
  const flag = FLAGS.find((known) => name === `--${known.name}` || name === `-${known.short}`);
  if (flag === undefined) return { taken: 0, mistake: `unknown option '${name}'` };
  const taken = equals < 0 && flag.value !== '' ? 1 : 0;
  if (taken >= words.length) return { taken: 0, mistake: `option '${name}' needs a value` };
  const inline = equals < 0 ? 'true' : word.slice(equals + 1);
  flags.set(flag.name, taken === 1 ? (words[1] ?? '') : inline);
  return { taken, mistake: '' };
}
