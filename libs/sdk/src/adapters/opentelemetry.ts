import { metrics, trace, type Histogram, type MeterProvider, type Span } from '@opentelemetry/api';
import { WAIT_BOUNDS_MS } from '@spillway/contracts';
import type { Decision } from '../types/decision';
import type { TakeOptions } from '../types/limiter';
import type { AnyLimiter } from '../types/remote';
import { METRICS, type MetricDefinition } from './metric-definitions';
import { MetricSeries } from './metric-series';

export interface InstrumentOptions {
  /** @default the global one, which must be registered by now */
  meterProvider?: MeterProvider | undefined;
  /** Puts each decision's key on the span. Keys often name people. @default false */
  recordKeys?: boolean | undefined;
}

const DECIDING_METHODS = ['take', 'takeNow', 'takeAll', 'reserve'] as const;

/** OpenTelemetry leaves the suffixes to its Prometheus exporters, which put them back. */
const nameOf = ({ name }: MetricDefinition): string =>
  name.replace('spillway_sdk_', 'spillway.sdk.').replace(/_(total|seconds)$/, '');

interface Instruments {
  readonly series: MetricSeries[];
  /** OpenTelemetry has no histogram that can be read from counts, so it is told of each wait. */
  readonly waits: Histogram;
  readonly priorityWaits: Histogram;
}

const instrumentsOf = new WeakMap<MeterProvider, Instruments>();

function createInstruments(provider: MeterProvider): Instruments {
  const meter = provider.getMeter('@spillway/sdk');
  const series = METRICS.filter(({ type }) => type !== 'histogram').map((definition) => {
    const create =
      definition.type === 'gauge' ? 'createObservableGauge' : 'createObservableCounter';
    const ofMetric = new MetricSeries(definition);
    meter[create](nameOf(definition), { description: definition.help }).addCallback((result) => {
      for (const { value, labels } of ofMetric.read()) result.observe(value, labels);
    });
    return ofMetric;
  });
  const advice = { explicitBucketBoundaries: WAIT_BOUNDS_MS.map((ms) => ms / 1000) };
  const histogram = (name: string): Histogram => {
    const definition = METRICS.find((each) => each.name === name)!;
    return meter.createHistogram(nameOf(definition), {
      description: definition.help,
      unit: 's',
      advice,
    });
  };
  return {
    series,
    waits: histogram('spillway_sdk_wait_seconds'),
    priorityWaits: histogram('spillway_sdk_priority_wait_seconds'),
  };
}

function describe(span: Span, decision: Decision, recordKeys: boolean): void {
  const { allowed, retryAfterMs } = decision;
  const attributes = {
    'spillway.allowed': allowed,
    'spillway.reason': decision.reason,
    'spillway.policy': decision.policy,
    'spillway.limit': decision.limit,
    'spillway.remaining': decision.remaining,
    'spillway.waited_ms': decision.waitedMs,
    ...(recordKeys && { 'spillway.key': decision.key }),
  };
  span.setAttributes(attributes);
  // A later decision replaces the attributes, and must not hide this one.
  if (allowed) return;
  span.addEvent('spillway.rejected', {
    ...attributes,
    ...(retryAfterMs !== null && { 'spillway.retry_after_ms': retryAfterMs }),
  });
}

/**
 * Exports a limiter's metrics, and puts each decision on the active span. The remote limiter has no
 * metrics. Returns the way to stop.
 */
export function instrument(
  limiter: AnyLimiter,
  { meterProvider = metrics.getMeterProvider(), recordKeys = false }: InstrumentOptions = {},
): () => void {
  const instruments = instrumentsOf.get(meterProvider) ?? createInstruments(meterProvider);
  instrumentsOf.set(meterProvider, instruments);
  const { series, waits, priorityWaits } = instruments;
  const counted = 'stats' in limiter ? limiter : undefined;
  const service = counted?.stats().service;

  function record(span: Span | undefined, decision: Decision, options: unknown): Decision {
    const { allowed, waitedMs, policy } = decision;
    if (counted && allowed && waitedMs > 0) {
      const priority = (options as TakeOptions | undefined)?.priority ?? 'normal';
      waits.record(waitedMs / 1000, { service, policy });
      priorityWaits.record(waitedMs / 1000, { service, policy, priority });
    }
    if (span?.isRecording()) describe(span, decision, recordKeys);
    return decision;
  }

  // In place, so that adapters which already hold the limiter are covered. Each method comes from
  // the class, so a second call replaces the first.
  for (const method of DECIDING_METHODS) {
    const decide: (...args: unknown[]) => Decision | Promise<Decision> | undefined =
      Object.getPrototypeOf(limiter)[method].bind(limiter);
    Reflect.set(limiter, method, (...args: unknown[]) => {
      const span = trace.getActiveSpan();
      const options = args[method === 'takeAll' ? 1 : 2];
      const result = decide(...args);
      if (result && 'then' in result)
        return result.then((decision) => record(span, decision, options));
      return result && record(span, result, options);
    });
  }
  if (counted) for (const ofMetric of series) ofMetric.add(counted);
  return () => {
    for (const method of DECIDING_METHODS) Reflect.deleteProperty(limiter, method);
    if (counted) for (const ofMetric of series) ofMetric.remove(counted);
  };
}
