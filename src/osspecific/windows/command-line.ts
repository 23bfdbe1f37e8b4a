// Windows gives a program one line of text, which the program itself splits.
import { quote } from '../../base/errors.ts';

/** By the C runtime's rules, and with no needless quotes, which `cmd /c echo` would show. */
export function joinArguments(words: string[]): string {
  return words
    .map((word) => {
      const escaped = word.replace(/(\\*)"/g, '$1$1\\"');
      return word === '' || /[ \t]/.test(word) ? enclose(escaped) : escaped;
    })
    .join(' ');
}

/** What follows `cmd /s /c` to run a batch file, so that cmd takes no argument for its own syntax. */
export function joinBatchArguments(words: string[]): string {
  const escaped = words.map((word) => {
    if (/[\r\n]/.test(word)) {
      throw new Error(`${quote(words[0] ?? '')} is a batch file, which can't take a line break`);
    }
    if (/^[\w#$*+\-./:?@\\]+$/.test(word)) return word;
    // A percent sign has no escape here. An empty expansion after it keeps it from starting one.
    return enclose(word.replace(/(\\*)"/g, '$1$1""').replace(/%/g, '%%cd:~,%'));
  });
  return `"${escaped.join(' ')}"`;
}

function enclose(word: string): string {
  return `"${word.replace(/\\+$/, '$&$&')}"`;
}
