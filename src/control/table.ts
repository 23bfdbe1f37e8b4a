const GAP = 3;

/** The rows in kubectl's layout. A column that is empty throughout is left out. */
export function formatTable<Name extends string>(
  names: readonly Name[],
  rows: Partial<Record<Name, string>>[],
): string {
  const columns = names
    .filter((name) => rows.some((row) => row[name]))
    .map((name) => {
      // A message may quote what a container printed, and that must not steer the terminal.
      const cells = rows.map((row) => row[name]?.replace(/\p{Cc}+/gu, ' ') || '-');
      const width = cells.reduce((widest, cell) => Math.max(widest, cell.length), name.length);
      return [name.toUpperCase(), ...cells].map((cell) => cell.padEnd(width + GAP));
    });
  const line = (index: number): string =>
    columns
      .map((cells) => cells[index])
      .join('')
      .trimEnd();
  return Array.from({ length: rows.length + 1 }, (_, index) => line(index)).join('\n');
}
