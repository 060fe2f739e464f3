import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { createLimiter } from '../index';
import { createRemoteLimiter } from '../remote';
import { rateLimit } from './fetch';
import { instrument } from './opentelemetry';
import { registerMetrics } from './prometheus';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const tracer = new BasicTracerProvider().getTracer('test');
const spanOf = (work: () => unknown): Promise<any> =>
  tracer.startActiveSpan('request', async (span) => (await work(), span));

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
  async metrics() {
    return (await this.collect()).resourceMetrics.scopeMetrics.flatMap(({ metrics }) => metrics);
  }
}

function setUp() {
  const reader = new Reader();
  const policies = {
    api: { capacity: 2, refill: 1, per: '1h' },
    slow: { capacity: 1, refill: 1, per: '50ms', whenEmpty: 'wait', maxWait: '1m' },
  } as const;
  let nowMs = 0;
  const create = () => createLimiter({ url: '', service: 'shop', policies, now: () => nowMs });
  return {
    /** Time stands still until these calls have been made, so the second always waits. */
    afterRefill: <Result>(calls: Promise<Result>[]) => ((nowMs += 50), Promise.all(calls)),
    reader,
    meterProvider: new MeterProvider({ readers: [reader] }),
    create,
    limiter: create(),
  };
}

it('exports the series that Prometheus does, with the same values', async () => {
  const { reader, meterProvider, limiter, create, afterRefill } = setUp();
  const registry = new Registry();
  for (const each of [limiter, create()]) {
    instrument(each, { meterProvider });
    registerMetrics(each, { registry });
    for (let call = 0; call < 3; call++) await each.take('api', 'acme');
  }
  const [, waited] = await afterRefill([
    limiter.take('slow', 'k'),
    limiter.take('slow', 'k', { priority: 'high' }),
  ]);

  const exported = await reader.metrics();
  const scraped = (await registry.getMetricsAsJSON()).filter(({ values }) => values.length > 0);
  expect(exported).toHaveLength(scraped.length);
  for (const { name, type, values } of scraped) {
    const { dataPoints } = exported.find(({ descriptor }) =>
      new RegExp(`^${descriptor.name}(_total|_seconds)?$`).test(name),
    )!;
    const points = dataPoints.map(({ attributes, value }) => ({ labels: attributes, value }));
    if (`${type}` !== 'histogram') expect(points, name).toEqual(values);
    else {
      const value = { count: 1, sum: waited!.waitedMs / 1000 };
      const labels = {
        service: 'shop',
        policy: 'slow',
        ...(name.includes('priority') && { priority: 'high' }),
      };
      expect(points).toMatchObject([{ labels, value }]);
    }
  }
  const decisions = exported.find(
    ({ descriptor }) => descriptor.name === 'spillway.sdk.decisions',
  )!;
  expect(decisions.dataPoints[0]).toMatchObject({ attributes: { outcome: 'admitted' }, value: 4 });
});

it('puts the decision on the span of its own caller, without the key', async () => {
  const { limiter, afterRefill } = setUp();
  instrument(limiter);
  const [first, second] = await afterRefill(
    [1, 2].map(() => spanOf(() => limiter.take('slow', 'k'))),
  );
  expect(first.attributes).toEqual({
    'spillway.allowed': true,
    'spillway.reason': 'ok',
    'spillway.policy': 'slow',
    'spillway.limit': 1,
    'spillway.remaining': 0,
    'spillway.waited_ms': 0,
  });
  expect(second.attributes['spillway.waited_ms']).toBeGreaterThan(0);
});

it("puts the remote limiter's decisions on the span too", async () => {
  const policies = { api: { capacity: 5, refill: 1, secretKeys: true } };
  const limiter = createRemoteLimiter({
    url: '',
    policies,
    logger: { info() {}, warn() {}, error() {} },
  });
  instrument(limiter, { recordKeys: true });
  expect((await spanOf(() => limiter.take('api', 'secret'))).attributes).toMatchObject({
    'spillway.remaining': 4,
    'spillway.key': expect.stringMatching(/^sha256:/),
  });
});

it('covers an adapter made before it, marks a rejection once, and can be undone', async () => {
  const { limiter } = setUp();
  const options = { policy: 'api', key: { header: 'X-Api-Key' }, cost: 2 } as const;
  const handler = rateLimit(limiter, options)(() => new Response());
  const call = () =>
    spanOf(() => handler(new Request('http://shop.test', { headers: { 'x-api-key': 'secret' } })));
  instrument(limiter);
  const stop = instrument(limiter, { recordKeys: true });
  expect((await call()).events).toEqual([]);
  const { attributes, events } = await call();
  expect(attributes['spillway.key']).toMatch(/^sha256:/);
  expect(events).toMatchObject([
    { name: 'spillway.rejected', attributes: { 'spillway.retry_after_ms': expect.any(Number) } },
  ]);
  stop();
  expect((await call()).attributes).toEqual({});
});
