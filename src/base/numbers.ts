/** The value of an optional minus sign and decimal digits. NaN for any other text. */
export function parseInteger(text: string): number {
  const digits = text.startsWith('-') ? text.slice(1) : text;
  return digits !== '' && countDigits(digits, 0) === digits.length ? Number(text) : NaN;
}

export function countDigits(text: string, from: number): number {
  let end = from;
  while (end < text.length && '0123456789'.includes(text.charAt(end))) end++;
  return end - from;
}
