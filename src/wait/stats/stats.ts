import type { Fields } from '../../base/log.ts';
import { every } from '../../base/timers.ts';
import { formatElapsed, formatMemory } from '../../base/units.ts';
import { LOADING_TIME, readNote } from '../../channel/notes.ts';
import { readSample } from '../../channel/samples.ts';
import { mainNames } from '../../pod/template.ts';
import type { Mains } from '../mains.ts';
import type { Step } from '../step.ts';
import { known, Series } from './series.ts';
import type { Stats } from './summary.ts';
import { summarize } from './summary.ts';

/** Twice for each sample, so that none is missed. */
const LOOK_EVERY_MS = 450;

export interface StatsKeeper extends Disposable {
  /** Logs each main container's figures, and gives the texts of its two generated outputs. */
  finish: (savingMs: number) => Promise<Map<string, string>>;
}

/** Gathers the samples that the emissaries take. */
export function keepStats(step: Step, mains: Mains): StatsKeeper {
  const { paths, template, log } = step;
  const all = new Map(mainNames(template).map((container) => [container, new Series()]));
  const look = (): void => {
    for (const [container, series] of all) {
      const sample = readSample(paths, container);
      if (sample) series.add(sample);
    }
  };
  return {
    ...every(LOOK_EVERY_MS, look),
    async finish(savingMs) {
      look();
      const { drawChart } = await import('./chart.ts');
      const texts = new Map<string, string>();
      for (const [container, series] of all) {
        if (series.last === undefined) continue;
        const stats = summarize(series.last, series.points(), {
          container,
          exitCode: mains.exitCodeOf(container),
          loadingSeconds: known(Number(readNote(paths, LOADING_TIME)) || 0),
          savingSeconds: known(savingMs / 1000),
        });
        log.info('what a container used', fieldsOf(stats));
        texts.set(`${container}-stats`, `${JSON.stringify(stats, undefined, 1)}\n`);
        texts.set(`${container}-stats-chart`, drawChart(stats));
      }
      return texts;
    },
  };
}

function fieldsOf({ samples: _samples, suggestedRequests, ...figures }: Stats): Fields {
  const { peakMemoryBytes, cpuSeconds, runningSeconds } = figures;
  const fields = {
    ...figures,
    ran: formatElapsed(runningSeconds * 1000),
    peakMemory: peakMemoryBytes === undefined ? undefined : formatMemory(peakMemoryBytes),
    cpu: cpuSeconds === undefined ? undefined : formatElapsed(cpuSeconds * 1000),
    suggestedMemory: suggestedRequests.memory,
    suggestedCpu: suggestedRequests.cpu,
  };
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}
