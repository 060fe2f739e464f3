import { until } from '@spillway/testbed';
import { expect, it } from 'vitest';
import type { Limiter, TakeOptions } from '..';
import { MockServer } from '../testing/mock-server';

const api = {
  capacity: 20,
  refill: 1000,
  whenEmpty: 'wait',
  maxWait: '1m',
  maxQueue: 1000,
} as const;

async function fleet(size: number, more = {}) {
  const server = await MockServer.start();
  const limiters = Array.from({ length: size }, () =>
    server.limiter({ api: { ...api, ...more } }, { timeout: '10s' }),
  );
  await Promise.all(limiters.map((limiter) => limiter.ready()));
  const served: [name: string, cost: number][] = [];
  const backlog = (limiter: Limiter<'api'>, count: number, name: string, options: TakeOptions) =>
    Array.from({ length: count }, async () => {
      const { allowed } = await limiter.take('api', 'k', options);
      if (allowed) served.push([name, options.cost as number]);
    });
  return { server, limiters, served, backlog };
}

it('serves a high priority before the low ones that wait on other instances', async () => {
  const { server, limiters, served, backlog } = await fleet(4, {
    refill: 100,
    per: '1h',
    maxWait: '30d',
  });
  await limiters[0]!.take('api', 'k', { cost: 20 });
  for (const limiter of limiters.slice(1))
    backlog(limiter, 5, 'low', { cost: 20, priority: 'low' });
  const waiting = () => limiters.reduce((sum, each) => sum + each.stats().policies[0]!.waiting, 0);
  await until('the low calls to wait', () => waiting() === 15);
  // With the three ahead of it counted, it would miss this deadline.
  const high = backlog(limiters[0]!, 1, 'high', { cost: 20, priority: 'high', maxWait: '20m' });
  await until('the high call to wait', () => waiting() === 16);

  server.put('api', { refill: 20, per: '1s' });
  await Promise.all(high);
  expect(served).toEqual([['high', 20]]);
});

it('gives tenants equal tokens, however they are spread over instances', async () => {
  const { limiters, served, backlog } = await fleet(4);
  for (const limiter of limiters)
    backlog(limiter, 100, 'everywhere', { cost: 20, tenant: 'everywhere' });
  backlog(limiters[0]!, 300, 'small', { cost: 5, tenant: 'small' });
  backlog(limiters[1]!, 150, 'one', { cost: 10, tenant: 'one' });
  const total = () => served.reduce((sum, [, cost]) => sum + cost, 0);
  await until('two seconds of tokens', () => total() > 2100);
  for (const tenant of ['everywhere', 'small', 'one']) {
    const tokens = served.reduce((sum, [name, cost]) => sum + (name === tenant ? cost : 0), 0);
    expect(Math.abs((3 * tokens) / total() - 1), tenant).toBeLessThan(0.1);
  }
});

it('keeps every slot busy from one instance, and lets no call pass one that waits for tokens', async () => {
  const { limiters, served } = await fleet(2, { capacity: 100, refill: 200, maxConcurrent: 8 });
  let [running, peak] = [0, 0];
  const run = async (at: number, name: string, cost: number) => {
    using decision = await limiters[at]!.take('api', 'k', { cost });
    peak = Math.max(peak, ++running);
    served.push([decision.allowed ? name : decision.reason, cost]);
    await new Promise((resolve) => setTimeout(resolve, 20));
    running--;
  };
  const small = (at: number, count: number) =>
    Array.from({ length: count }, () => run(at, 'small', 1));
  const before = [...small(0, 40), ...small(1, 10)];
  await until('a queue', () => limiters[0]!.stats().policies[0]!.waiting > 0, { intervalMs: 1 });
  await Promise.all([...before, run(0, 'large', 100), ...small(0, 100)]);
  expect(peak).toBe(8);
  expect(new Set(served.map(([name]) => name))).toEqual(new Set(['small', 'large']));
  // Those that were in the fleet's line with it may have gone first.
  expect(served.findIndex(([name]) => name === 'large')).toBeLessThanOrEqual(50 + 8);
});
