export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The bare cause of a file error: "ENOENT: no such file, open 'x'" gives "no such file". */
export function reasonOf(error: unknown): string {
  const message = messageOf(error);
  const colon = message.indexOf(': ');
  const code = message.slice(0, colon);
  if (colon < 0 || !code.startsWith('E') || code !== code.toUpperCase()) return message;
  const comma = message.indexOf(', ', colon);
  return comma < 0 ? message.slice(colon + 2) : message.slice(colon + 2, comma);
}

export function hasErrno(error: unknown, name: string): boolean {
  return messageOf(error).startsWith(`${name}:`);
}

/** A user's text as it stands in a message: quoted, on one line, and of a bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}...` : text);
}
