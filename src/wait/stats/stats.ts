import { messageOf } from '../../base/errors.ts';
import { field } from '../../base/json.ts';
import type { Fields } from '../../base/log.ts';
import { every } from '../../base/timers.ts';
import { formatElapsed, formatMemory } from '../../base/units.ts';
import { LOADING_TIME, readNote } from '../../channel/notes.ts';
import { readSample } from '../../channel/samples.ts';
import { mainNames } from '../../pod/template.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { Reported } from '../../taskresult/report.ts';
import { bytesOf } from '../../tree/item.ts';
import type { Mains } from '../mains.ts';
import type { Step } from '../step.ts';
import { known, Series } from './series.ts';
import type { Stats } from './summary.ts';
import { summarize } from './summary.ts';

/** Twice for each sample, so that none is missed. */
const LOOK_EVERY_MS = 450;

export interface StatsKeeper extends Disposable {
  /** Logs each main container's figures, and stores them if there is a place. Never throws. */
  save: (savingMs: number) => Promise<Reported[]>;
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
    async save(savingMs) {
      look();
      const saving = [...all].map(async ([container, series]) => {
        if (series.last === undefined) return [];
        const stats = summarize(series.last, series.points(), {
          container,
          exitCode: mains.exitCodeOf(container),
          loadingSeconds: known(Number(readNote(paths, LOADING_TIME)) || 0),
          savingSeconds: known(savingMs / 1000),
        });
        log.info('what a container used', fieldsOf(stats));
        return store(step, stats);
      });
      return (await Promise.all(saving)).flat();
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

async function store(step: Step, stats: Stats): Promise<Reported[]> {
  const { template, fallback, log } = step;
  const stored: Reported[] = [];
  try {
    if (!fallback && readLocation(field(template.json, 'archiveLocation')) === undefined) return [];
    const [{ locateGenerated }, { drawChart }] = await Promise.all([
      import('../outputs/plans.ts'),
      import('./chart.ts'),
    ]);
    const base = `${stats.container}-stats`;
    for (const [name, fileName, text] of [
      [base, `${base}.json`, `${JSON.stringify(stats, undefined, 1)}\n`],
      [`${base}-chart`, `${base}.html`, drawChart(stats)],
    ] as const) {
      if (template.outputArtifacts.some((own) => own.name === name)) {
        throw new Error(`the template has an artifact ${name} of its own`);
      }
      const { destination, reported } = await locateGenerated(step, name, fileName);
      const bytes = Buffer.from(text);
      await destination.writeFile(bytesOf(bytes), { size: bytes.length, isExact: true });
      // Argo's UI shows an artifact only if this says that it isn't packed.
      stored.push({ ...reported, archive: { none: {} } });
    }
  } catch (error) {
    log.warn('failed to save the stats', { container: stats.container, error: messageOf(error) });
  }
  return stored;
}
