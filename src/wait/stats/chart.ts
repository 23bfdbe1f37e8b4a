// One page for the frame in which Argo's UI shows an artifact: 500 px high, and with no scripts.
import { formatElapsed, formatMemory } from '../../base/units.ts';
import { SIGKILL, signalName } from '../../osspecific/signals.ts';
import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import type { Point } from './series.ts';
import type { Stats } from './summary.ts';
import { hasFewSamples, isPeakCutShort } from './summary.ts';

const STYLE = `
body{font:13px/1.4 system-ui,sans-serif;color:#1f2933;background:#fff;margin:10px 14px;max-width:900px}
h1,h2{font-size:13px;margin:10px 0 0}h1{font-size:15px;margin:0}h2 span,p.more{font-weight:400;color:#52606d}
p{margin:3px 0}code{background:#eef2f6;padding:1px 4px;border-radius:3px;white-space:nowrap}
i{display:inline-block;width:9px;height:9px;margin:0 4px 0 6px}
.plot{position:relative;height:110px;margin:20px 4px 22px 50px;border-bottom:1px solid #9aa5b1}
svg{position:absolute;width:100%;height:100%}
.plot div,.plot b{position:absolute;font-size:11px;font-weight:400;color:#52606d;white-space:nowrap}
.y{width:100%;height:0;border-top:1px solid #1f293318}.y b{right:100%;margin:-9px 6px 0}
.x{top:100%;margin-top:2px;transform:translateX(-50%)}
.limit{width:100%;height:0;border-top:2px dashed #cf1124}.limit b{right:0;bottom:2px;color:#cf1124}`;
const MEMORY = '#2680c2';
const CACHE = '#c4dff3';
const CPU = '#27ab83';
/** A limit that is further above the use would flatten it. */
const FARTHEST_LIMIT = 8;
const TIME_STEPS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600,
];

interface Plot {
  /** The highest first, since each is drawn over the one before. */
  layers: { colour: string; value: (point: Point) => number }[];
  limit: number | undefined;
  /** The smallest round step of the scale that is at least this. */
  stepFor: (least: number) => number;
  format: (value: number) => string;
}

export function drawChart(stats: Stats): string {
  const name = stats.container.replace(/[^\w.-]/g, '_');
  const more = facts(
    [stats.loadingSeconds, (seconds) => `loading inputs ${time(seconds)}`],
    [stats.savingSeconds, (seconds) => `saving outputs ${time(seconds)}`],
    [stats.readBytes, (bytes) => `read from disk ${formatMemory(bytes)}`],
    [stats.writtenBytes, (bytes) => `written ${formatMemory(bytes)}`],
  );
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>${name}: memory and CPU</title><style>${STYLE}</style>
<h1>${name} ran for ${time(stats.runningSeconds)} ${ending(stats)}</h1>
<p>${advice(stats)}</p>
${memorySection(stats)}
${cpuSection(stats)}
<p class="more">${more}</p>
</html>
`;
}

function ending({ exitCode, memoryKills }: Stats): string {
  if (exitCode === undefined) return 'and was killed outright, as when memory runs out';
  if (exitCode === exitCodeOfSignal(SIGKILL) && memoryKills) return 'and ran out of memory';
  const signal = exitCode - exitCodeOfSignal(0);
  const meaning = signal > 0 && signal < 32 ? `, which stands for ${signalName(signal)}` : '';
  return `to exit code ${exitCode}${meaning}`;
}

function advice(stats: Stats): string {
  const { memoryKills, firstMemoryKillSeconds = 0 } = stats;
  const requests = Object.entries(stats.suggestedRequests).flatMap(([resource, amount]) =>
    amount ? `<code>${resource}: ${amount}</code>` : [],
  );
  const killed = memoryKills === 1 ? 'A process was' : `${memoryKills} processes were`;
  const when = `${memoryKills === 1 ? '' : 'the first '}after ${time(firstMemoryKillSeconds)}`;
  return [
    memoryKills && `${killed} killed for lack of memory, ${when}.`,
    isPeakCutShort(stats) && 'It may need more memory than it was seen to use.',
    hasFewSamples(stats) && 'The run was too short to tell what it needs.',
    requests.length > 0 && `Suggested requests: ${requests.join(' ')}`,
  ]
    .filter(Boolean)
    .join(' ');
}

function memorySection(stats: Stats): string {
  if (stats.peakMemoryBytes === undefined)
    return '<h2>Memory <span>is not measured here</span></h2>';
  const limit = stats.memoryLimitBytes;
  const peak = `peak ${formatMemory(stats.peakMemoryBytes)}, ${limit ? `limit ${formatMemory(limit)}` : 'no limit'}`;
  const key = `<i style="background:${MEMORY}"></i>in use<i style="background:${CACHE}"></i>page cache`;
  return `<h2>Memory <span>${peak} ${key}</span></h2>${draw(stats, {
    layers: [
      { colour: CACHE, value: ({ memoryBytes = 0, cacheBytes = 0 }) => memoryBytes + cacheBytes },
      { colour: MEMORY, value: ({ memoryBytes = 0 }) => memoryBytes },
    ],
    limit,
    stepFor: (least) => 2 ** Math.ceil(Math.log2(Math.max(least, 2 ** 20))),
    format: formatMemory,
  })}`;
}

function cpuSection(stats: Stats): string {
  if (stats.cpuSeconds === undefined) return '<h2>CPU <span>is not measured here</span></h2>';
  const summary = facts(
    [
      stats.cpuSeconds / (stats.runningSeconds || 1),
      (average) => `average ${cores(average)} cores`,
    ],
    [stats.cpuLimitCores ?? 0, (limit) => (limit ? `limit ${cores(limit)}` : 'no limit')],
    [stats.throttledSeconds || undefined, (seconds) => `throttled for ${time(seconds)}`],
  );
  return `<h2>CPU <span>${summary}</span></h2>${draw(stats, {
    layers: [{ colour: CPU, value: ({ cpuCores = 0 }) => cpuCores }],
    limit: stats.cpuLimitCores,
    stepFor(least) {
      const power = 10 ** Math.floor(Math.log10(Math.max(least, 0.01)));
      return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    },
    format: cores,
  })}`;
}

/** Only the areas are SVG, so that the text keeps its size at any width. */
function draw(
  { samples, runningSeconds }: Stats,
  { layers, limit, stepFor, format }: Plot,
): string {
  const highest = Math.max(0, ...layers.flatMap(({ value }) => samples.map(value)));
  const shownLimit = limit && limit <= highest * FARTHEST_LIMIT ? limit : 0;
  const step = stepFor(Math.max(highest, shownLimit) / 4);
  const top = Math.max(highest, shownLimit, step);
  const span = runningSeconds || 1;
  const x = (seconds: number): string => ((seconds / span) * 100).toFixed(2);
  const y = (value: number): string => (100 - (value / top) * 100).toFixed(1);
  const areas = layers.map(({ colour, value }) => {
    const steps = samples.map((point) => `V${y(value(point))}H${x(point.seconds)}`).join('');
    return `<path fill="${colour}" d="M0 100${steps}V100z"/>`;
  });
  const timeStep =
    TIME_STEPS.find((each) => each >= span / 6) ?? Math.ceil(span / 6 / 43_200) * 43_200;
  return [
    `<div class="plot"><svg viewBox="0 0 100 100" preserveAspectRatio="none">${areas.join('')}</svg>`,
    ...multiples(step, top).map(
      (value) => `<div class="y" style="top:${y(value)}%"><b>${format(value)}</b></div>`,
    ),
    ...[0, ...multiples(timeStep, span * 0.98)].map(
      (at) => `<div class="x" style="left:${x(at)}%">${time(at)}</div>`,
    ),
    shownLimit ? `<div class="limit" style="top:${y(shownLimit)}%"><b>limit</b></div>` : '',
    '</div>',
  ].join('');
}

function multiples(step: number, most: number): number[] {
  return Array.from({ length: Math.floor(most / step + 1e-9) }, (_, index) => (index + 1) * step);
}

function facts(...figures: [number | undefined, (figure: number) => string][]): string {
  return figures.flatMap(([figure, say]) => (figure === undefined ? [] : say(figure))).join(', ');
}

function time(seconds: number): string {
  return formatElapsed(seconds * 1000);
}

function cores(count: number): string {
  return String(Number(count.toFixed(count < 0.1 ? 3 : 2)));
}
