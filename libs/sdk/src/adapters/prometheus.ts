import { register, type Metric, type Registry, type RegistryContentType } from 'prom-client';
import type { Limiter } from '../types/limiter';
import { METRICS, type MetricDefinition } from './metric-definitions';
import { MetricSeries } from './metric-series';

export interface MetricsOptions {
  /** @default prom-client's global registry */
  registry?: Registry<RegistryContentType> | undefined;
}

/**
 * A metric that is read from the limiters at scrape time. It stands in for prom-client's classes,
 * whose histogram cannot be given counts that were kept elsewhere.
 */
class ScrapedMetric {
  readonly series: MetricSeries;
  /** The registry renames counters in place for OpenMetrics. */
  name: string;
  readonly type: string;

  constructor(definition: MetricDefinition) {
    this.series = new MetricSeries(definition);
    this.name = definition.name;
    this.type = definition.type;
  }

  get(): object {
    const { name, type, series } = this;
    const values = series.read().map(({ suffix, ...sample }) => ({
      ...sample,
      ...(suffix && { metricName: name + suffix }),
    }));
    return { name, type, help: series.definition.help, aggregator: 'sum', values };
  }

  reset(): void {
    // The counts are the limiters' own.
  }
}

/** Exports a limiter's metrics, at no cost to a decision. Returns the way to stop. */
export function registerMetrics(
  limiter: Limiter,
  { registry = register }: MetricsOptions = {},
): () => void {
  const metrics = METRICS.map((definition) => {
    if (!registry.getSingleMetric(definition.name)) {
      registry.registerMetric(new ScrapedMetric(definition) as unknown as Metric);
    }
    return registry.getSingleMetric(definition.name) as unknown as ScrapedMetric;
  });
  for (const { series } of metrics) series.add(limiter);
  return () => metrics.forEach(({ series }) => series.remove(limiter));
}
