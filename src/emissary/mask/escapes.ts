/** The text as common printers escape it. Many of the forms are the same. */
export function escapedForms(bytes: Buffer): string[] {
  const text = bytes.toString();
  return shellForms(text, bytes).concat(jsonForms(text), urlForms(text), markupForms(text));
}

function shellForms(text: string, bytes: Buffer): string[] {
  const ash = swap(swap(text, "'", `'"'"'`), `"''"`, '');
  const inQuotes = backslashed(text, "\\'");
  const rawBytes = Buffer.from(inQuotes).toString('latin1');
  const forms = [
    // `set -x` in bash, and in BusyBox, which leaves a last quote out.
    swap(text, "'", "'\\''"),
    text.endsWith("'") ? ash.slice(0, -1) : ash,
    // bash's `printf %q` and `declare -p`.
    backslashed(text, '\\ !"$&\'()*,;<>?[]^`{|}'),
    backslashed(text, '\\"$`'),
    // Python's `repr`.
    inQuotes,
    backslashed(text, '\\'),
    // SQL, YAML and PowerShell; CSV.
    swap(text, "'", "''"),
    swap(text, '"', '""'),
  ];
  if (bytes.length === text.length) return forms;
  return forms.concat([
    // Python's bytes; bash without a locale.
    beyondAscii(rawBytes, (code) => `\\x${hex(code, 2)}`),
    beyondAscii(rawBytes, (code) => `\\${code >> 6}${(code >> 3) & 7}${code & 7}`),
  ]);
}

function jsonForms(text: string): string[] {
  const plain = inJson(text);
  const go = replaced(plain, '&<>', (code) => `\\u${hex(code, 4)}`);
  const python = beyondAscii(plain, (code) => `\\u${hex(code, 4)}`);
  const php = swap(python, '/', '\\/');
  const gson = replaced(go, "='", (code) => `\\u${hex(code, 4)}`);
  const upper = (code: number): string => `\\u${hex(code, 4).toUpperCase()}`;
  const dotNet = beyondAscii(replaced(swap(plain, '\\"', '\\u0022'), "&<>'+`", upper), upper);
  // The last two are JSON that is a string of other JSON, as in a structured log.
  return [plain, go, python, php, gson, dotNet, inJson(plain), inJson(go)];
}

function urlForms(text: string): string[] {
  const lax = encodeURIComponent(text);
  const strict = replaced(lax, "!'()*", (code) => `%${hex(code, 2).toUpperCase()}`);
  // Go leaves these in a URL's password.
  let userInfo = strict;
  for (const kept of '$&+,;='.split('')) userInfo = swap(userInfo, encodeURIComponent(kept), kept);
  const withPluses = [swap(lax, '%20', '+'), swap(strict, '%20', '+')];
  return [lax, strict, swap(strict, '%2F', '/'), userInfo].concat(withPluses);
}

/** XML, and HTML as Python, Go and Java write it. */
function markupForms(text: string): string[] {
  const least = swap(swap(swap(text, '&', '&amp;'), '<', '&lt;'), '>', '&gt;');
  const quoted = swap(least, '"', '&quot;');
  const withApostrophes = ['&apos;', '&#x27;', '&#39;'].map((each) => swap(quoted, "'", each));
  return [least, quoted, swap(swap(least, '"', '&#34;'), "'", '&#39;')].concat(withApostrophes);
}

function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** A backslash among `characters` must come first. */
function backslashed(text: string, characters: string): string {
  let result = text;
  for (const each of characters.split('')) result = swap(result, each, `\\${each}`);
  return result;
}

function replaced(text: string, characters: string, write: (code: number) => string): string {
  let result = text;
  for (const each of characters.split('')) result = swap(result, each, write(each.charCodeAt(0)));
  return result;
}

function beyondAscii(text: string, write: (code: number) => string): string {
  if (Buffer.from(text).length === text.length) return text;
  const parts: string[] = [];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    parts.push(code < 0x80 ? text.charAt(at) : write(code));
  }
  return parts.join('');
}

function hex(code: number, digits: number): string {
  return Buffer.from([code >> 8, code & 0xff])
    .toString('hex')
    .slice(-digits);
}

function swap(text: string, old: string, replacement: string): string {
  return text.split(old).join(replacement);
}
