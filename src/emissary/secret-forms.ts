import { SHORTEST_SECRET } from './mask.ts';

/** A shorter line of a file, such as `},` or `data:`, is not its secret part. */
const SHORTEST_LINE = 8;
/** Where `base64` and `openssl` break their lines. */
const BASE64_WIDTHS = [76, 64];

/** The ways in which a program commonly prints a secret. */
export function formsOf(secret: Buffer): Buffer[] {
  const decoded = secret.toString();
  const isText = !decoded.includes('\uFFFD');
  const text = decoded.trim();
  const bare = isText ? Buffer.from(text) : secret;
  if (bare.length < SHORTEST_SECRET) return [];
  const forms = new Set<string>();
  for (const form of base64Forms(secret, bare)) forms.add(form);
  if (isText) for (const form of textForms(text)) forms.add(form);
  const encoded: Buffer[] = [...forms].map((form) => Buffer.from(form));
  return encoded.concat([bare]).filter((form) => form.length >= SHORTEST_SECRET);
}

function textForms(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  const escaped = encodeURIComponent(text);
  let strict = escaped;
  for (const character of ['!', "'", '(', ')', '*']) {
    strict = swap(strict, character, `%${Buffer.from(character).toString('hex').toUpperCase()}`);
  }
  return lines
    .filter((line) => line.length >= SHORTEST_LINE)
    .concat([JSON.stringify(text).slice(1, -1), escaped, strict])
    .concat([swap(escaped, '%20', '+'), swap(strict, '%20', '+'), swap(strict, '%2F', '/')]);
}

function base64Forms(secret: Buffer, bare: Buffer): string[] {
  const forms: string[] = [];
  for (const bytes of [secret, bare, Buffer.concat([bare, Buffer.from('\n')])]) {
    const whole = bytes.toString('base64');
    forms.push(whole);
    for (const width of BASE64_WIDTHS) {
      for (let at = 0; at < whole.length; at += width) {
        const line = whole.slice(at, at + width);
        if (line.length >= SHORTEST_LINE) forms.push(line);
      }
    }
  }
  // Within a longer text, as in `user:password`: the characters that the secret alone decides.
  for (let before = 0; before < 3; before++) {
    const shifted = Buffer.concat([Buffer.alloc(before), bare]).toString('base64');
    const core = shifted.slice(
      Math.ceil((before * 4) / 3),
      Math.floor(((before + bare.length) * 4) / 3),
    );
    forms.push(core, swap(swap(core, '+', '-'), '/', '_'));
  }
  return forms;
}

function swap(text: string, old: string, replacement: string): string {
  return text.split(old).join(replacement);
}
