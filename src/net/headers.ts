import { validateHeaderName, validateHeaderValue } from 'node:http';
import { quote } from '../base/errors.ts';

/** The body that is sent decides these. */
const FRAMING = ['Content-Length', 'Transfer-Encoding'];

/** A user's headers as Go would send them. A name may be repeated. */
export function userHeaders(
  pairs: [name: string, value: string][],
): Record<string, string | string[]> {
  const headers = new Map<string, string | string[]>();
  for (const [given, text] of pairs) {
    const name = given.toLowerCase().replace(/(^|-)[a-z]/g, (start) => start.toUpperCase());
    // Node writes each character as one byte.
    const value = Buffer.from(text.trim()).toString('latin1');
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      throw new Error(`the header ${quote(given)} has a character that a header can't hold`);
    }
    if (FRAMING.includes(name)) continue;
    headers.set(name, name === 'Host' ? value : [headers.get(name) ?? [], value].flat());
  }
  return Object.fromEntries(headers);
}
