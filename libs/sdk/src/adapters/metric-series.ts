import type { Limiter } from '../types/limiter';
import type { LimiterStats } from '../types/stats';
import type { MetricDefinition, Sample } from './metric-definitions';

const statsOfThisTurn = new Map<Limiter, LimiterStats>();

/** A collector asks all its metrics in one turn, and `stats()` walks every key of the current second. */
function statsOf(limiter: Limiter): LimiterStats {
  if (statsOfThisTurn.size === 0) queueMicrotask(() => statsOfThisTurn.clear());
  if (!statsOfThisTurn.has(limiter)) statsOfThisTurn.set(limiter, limiter.stats());
  return statsOfThisTurn.get(limiter)!;
}

/** The series of one metric, read from its limiters when they are collected. */
export class MetricSeries {
  /** Each with the value that it last gave every series. */
  private readonly limiters = new Map<Limiter, Map<string, number>>();

  constructor(readonly definition: MetricDefinition) {}

  add(limiter: Limiter): void {
    if (!this.limiters.has(limiter)) this.limiters.set(limiter, new Map());
  }

  remove(limiter: Limiter): void {
    this.limiters.delete(limiter);
  }

  read(): Sample[] {
    const { type, samples } = this.definition;
    const series = new Map<string, Sample>();
    for (const [limiter, lastValues] of this.limiters) {
      for (const sample of samples(statsOf(limiter))) {
        const id = `${sample.suffix} ${Object.values(sample.labels).join('\n')}`;
        // A cancelled call leaves the counts, and that step back would be read as a restart.
        const own =
          type === 'gauge' ? sample.value : Math.max(sample.value, lastValues.get(id) ?? 0);
        lastValues.set(id, own);
        // Limiters that share a service and a policy add up, since a series may appear only once.
        series.set(id, { ...sample, value: own + (series.get(id)?.value ?? 0) });
      }
    }
    return [...series.values()];
  }
}
