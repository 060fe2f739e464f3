import { createLimiter } from '@spillway/sdk';
import {
  canRun,
  freshDatabase,
  startNode,
  startProxy,
  startRedis,
  startServer,
  until,
  withinOneMonth,
  type RunningServer,
} from '@spillway/testbed';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Service } from './testing/service';

const PATIENTLY = { timeout: 30_000 };
const hourly = { capacity: 5, refill: 1, per: '1h' } as const;
const quota = { capacity: 100_000, resets: 'month' } as const;
const silent = { info() {}, warn() {}, error() {} };

let server: RunningServer;
let token: string;
beforeAll(async () => {
  server = await startServer();
  token = await server.api.createToken('sdk');
});
afterAll(() => server.kill());

async function behindProxy() {
  const proxy = await startProxy(server.port);
  onTestFinished(() => proxy.stop());
  return proxy;
}

const admittedUnder = (policy: string) =>
  expect.poll(
    async () => (await server.api.get(`/policies/${policy}/usage?window=15m`)).totals.admitted,
    PATIENTLY,
  );

async function expectCharged(policy: string, calls: number) {
  await admittedUnder(policy).toBe(calls);
  await expect
    .poll(() => server.api.get(`/policies/${policy}/balance?key=k`), PATIENTLY)
    .toMatchObject({ remaining: quota.capacity - calls });
}

describe('a process that never closes its limiter', () => {
  async function job(policy: string, ending: string, more: object = {}) {
    const options = {
      url: server.url,
      token,
      policies: { [policy]: quota },
      timeout: 20_000,
      ...more,
    };
    const script = join(import.meta.dirname, 'testing/ending-service.js');
    const child = startNode(script, [JSON.stringify({ options, policy, calls: 200, ending })]);
    await until('its calls', () => child.output.includes('admitted 200'), { intervalMs: 1 });
    return child;
  }
  const jobs = (count: number, start: () => ReturnType<typeof job>) =>
    Promise.all(Array.from({ length: count }, start));

  it.each(['return', 'exit'])('is charged what it used when it ends by %s', (ending) =>
    withinOneMonth(async () => {
      const children = await jobs(6, () => job(ending, ending));
      for (const child of children) expect(await child.exited).toEqual({ code: 0, signal: null });
      await expectCharged(ending, 1200);
    })(),
  );

  it('is charged what it used before its connection was up', () =>
    withinOneMonth(async () => {
      const proxy = await behindProxy();
      proxy.delay(100);
      await (
        await job('early', 'return', { url: proxy.url, timeout: 1 })
      ).exited;
      await expectCharged('early', 200);
    })());

  it.each(['SIGTERM', 'SIGINT', 'SIGHUP'] as const)('still dies of %s, having reported', (signal) =>
    withinOneMonth(async () => {
      const policy = signal.toLowerCase();
      await jobs(3, async () => {
        const child = await job(policy, 'none');
        expect(await child.stop(signal)).toEqual({ code: null, signal });
        return child;
      });
      await expectCharged(policy, 600);
      expect((await server.api.get(`/instances?policy=${policy}&status=all`)).items).toEqual([]);
    })(),
  );

  it.each([
    ['once handler', { code: 7, signal: null }],
    ['raising handler', { code: null, signal: 'SIGTERM' }],
  ])('is left to stop by its own %s', (ending, exit) =>
    withinOneMonth(async () => {
      const policy = ending.replace(' ', '-');
      const child = await job(policy, ending);
      expect(await child.stop()).toEqual(exit);
      expect(child.output).toContain('stopped');
      await expectCharged(policy, 200);
    })(),
  );
});

it('decides the first calls after a freeze with the server, not as in an outage', async () => {
  const policies = { frozen: hourly, strict: { ...hourly, onOutage: 'deny' } } as const;
  const service = await Service.start({ url: server.url, token, policies, timeout: 5000 });
  onTestFinished(async () => void (await service.child.kill()));
  await service.burst('frozen', 'spent', 5);
  service.child.freeze();
  await expect
    .poll(async () => (await server.api.get('/instances?policy=frozen')).items, PATIENTLY)
    .toEqual([]);
  await server.api.post('/policies/frozen/overrides', { key: 'blocked', capacity: 0 });
  const first = service.burst('strict', 'k');
  service.child.thaw();
  expect(await first).toMatchObject([{ reason: 'ok' }]);
  expect(await service.burst('frozen', 'spent')).toMatchObject([{ reason: 'exhausted' }]);
  expect(await service.burst('frozen', 'blocked')).toMatchObject([{ reason: 'blocked' }]);
});

it.each(['up', 'down'] as const)('recovers all that a relay loses on the way %s', async (way) => {
  const proxy = await behindProxy();
  const policy = `relay-${way}`;
  const limiter = createLimiter({
    ...{ url: proxy.url, token, logger: silent, readyTimeout: '20s' },
    policies: { [policy]: { ...hourly, onOutage: 'allow' } },
  });
  onTestFinished(() => limiter.close());
  await limiter.ready();
  proxy.skip(way);
  await server.api.patch(`/policies/${policy}`, { capacity: 3 });
  await limiter.take(policy, 'during');
  await sleep(1500);
  proxy.heal();
  await until('a new connection', () => proxy.accepted > 1 && limiter.status === 'connected');
  await admittedUnder(policy).toBe(1);
  // In an outage this policy would admit it.
  await until(
    'a rejection',
    async () => !(await limiter.take(policy, 'after', { cost: 3 })).allowed,
  );
  expect((await limiter.take(policy, 'other')).limit).toBe(3);
});

it.runIf(canRun('Closing while Redis is down', 'postgres', 'redis'))(
  'closes although the ledger cannot take its leases back',
  async () => {
    const redis = await startRedis();
    const replica = await startServer({ databaseUrl: await freshDatabase(), redisUrl: redis.url });
    onTestFinished(async () => void (await replica.kill()));
    const service = await Service.start({
      url: replica.url,
      token: replica.adminToken,
      policies: { api: hourly },
    });
    await redis.stop();
    await service.burst('api', 'k', 5);
    expect(await service.close()).toEqual({ code: 0, signal: null });
    expect(
      (await replica.api.get('/policies/api/usage?window=15m')).totals.admitted,
    ).toBeGreaterThan(0);
  },
);
