export interface Row {
  name: string;
  unit: string;
  ours: number;
  upstream: number | undefined;
  /** What a tool made for only this job reaches. */
  limit?: number;
  /** The share of upstream's figure to stay within. */
  target?: number;
}

export function markdownTable(rows: Row[]): string {
  const lines = rows.map(({ name, unit, ours, upstream, limit, target }) => {
    const figure = (value: number | undefined): string =>
      Number.isFinite(value) ? `${round(value)} ${unit}` : '';
    const share = ours / upstream;
    const verdict =
      target === undefined ? '' : `${round(target)}${share <= target ? '' : ' (missed)'}`;
    return [
      name,
      figure(ours),
      figure(upstream),
      Number.isFinite(share) ? round(share) : '',
      verdict,
      figure(limit),
    ];
  });
  const header = ['Measure', 'Ours', 'Upstream', 'Share', 'Target', 'Limit'];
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
