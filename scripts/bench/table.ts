export interface Row {
  name: string;
  unit: string;
  ours: number;
  upstream: number | undefined;
  /** What a tool made for only this job reaches. */
  limit?: number;
  /** s5cmd's time for the same copy. */
  s5cmd?: number;
  /** The share of upstream's figure to stay within. */
  target?: number;
}

/** How many times s5cmd's time a copy may take. */
const S5CMD_TARGET = 1.5;

export function markdownTable(rows: Row[]): string {
  const hasS5cmd = rows.some(({ s5cmd }) => Number.isFinite(s5cmd));
  const lines = rows.map(({ name, unit, ours, upstream, limit, target, s5cmd }) => {
    const figure = (value: number | undefined): string =>
      Number.isFinite(value) ? `${round(value)} ${unit}` : '';
    const share = ours / upstream;
    const verdict =
      target === undefined ? '' : `${round(target)}${share <= target ? '' : ' (missed)'}`;
    const times = ours / s5cmd;
    const beside = Number.isFinite(times)
      ? `${round(times)}${times <= S5CMD_TARGET ? '' : ' (missed)'}`
      : '';
    return [
      name,
      figure(ours),
      figure(upstream),
      Number.isFinite(share) ? round(share) : '',
      verdict,
      figure(limit),
      ...(hasS5cmd ? [figure(s5cmd), beside] : []),
    ];
  });
  const header = ['Measure', 'Ours', 'Upstream', 'Share', 'Target', 'Limit'];
  if (hasS5cmd) header.push('s5cmd', `Over s5cmd's; target ${S5CMD_TARGET}`);
  return markdownLines(header, lines);
}

export function markdownLines(header: string[], lines: string[][]): string {
  return [header, header.map(() => '---'), ...lines]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

export function round(value: number): string {
  return String(Number(value.toPrecision(Math.abs(value) < 1 ? 2 : 3)));
}

/** Undefined if there are no values. */
export function median(values: number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}
