import { createLimiter, type LimiterOptions } from '@spillway/sdk';
import { startProxy, startServer, until, type RunningServer } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { admitted, idealCount, overshoot } from './testing/measure';
import { Service, fromAll, type Call } from './testing/service';

const RATE = { capacity: 300, refill: 100 };
const policies = {
  rate: RATE,
  /** An allowance lasts ten seconds, so no call depends on how soon a busy machine reports. */
  roomy: { capacity: 40_000, refill: 2000 },
  four: { capacity: 4, refill: 1, per: '1h' },
  stock: { capacity: 3000, refill: 1, per: '1h' },
} as const;
const silent = { info() {}, warn() {}, error() {} };

let server: RunningServer;
/** With so long a time-out, a busy machine is not taken for an outage. */
let options: LimiterOptions;
let fleet: Service[] = [];

beforeAll(async () => {
  server = await startServer();
  options = {
    url: server.url,
    token: await server.api.createToken('sdk'),
    policies,
    timeout: 20_000,
  };
  fleet = await Promise.all(Array.from({ length: 10 }, () => Service.start(options)));
});
afterAll(async () => {
  await Promise.all(fleet.map(({ child }) => child.kill()));
  await server.stop();
});

const driveAll = (policy: string, key: string, perSecond: number, services = fleet) =>
  Promise.all(services.map((service) => service.drive(policy, key, perSecond)));
const restAll = (services = fleet) => fromAll(services, (service) => service.rest());
const leasesReturned = (policy: string, key: string) =>
  until(
    'the leases to come back',
    async () =>
      (await server.api.get(`/policies/${policy}/balance?key=${key}`)).leases.length === 0,
    { timeoutMs: 90_000 },
  );

async function remoteDecisions() {
  const stats = await fromAll(fleet, async (service) => [...(await service.stats()).policies]);
  return stats.reduce((sum, { remoteDecisions }) => sum + remoteDecisions, 0);
}

function inProcess(more: Partial<LimiterOptions>) {
  const limiter = createLimiter({ ...options, logger: silent, ...more });
  onTestFinished(() => limiter.close());
  return limiter;
}

const connected = (limiter: { status: string }) =>
  until('a connection', () => limiter.status === 'connected');

describe('ten processes', () => {
  it.each([
    ['even', [30, 30, 30, 30, 30, 30, 30, 30, 30, 30]],
    ['skewed', [250, 30, 10, 5, 2, 2, 1, 1, 1, 1]],
  ])('admit what one bucket would under %s load, and never more', async (key, rates) => {
    await Promise.all(fleet.map((service, index) => service.drive('rate', key, rates[index]!)));
    await sleep(3000);
    const calls = await restAll();
    // Last bursts collect what no one had fetched, before it can spill, and then what was on lease.
    calls.push(...(await fleet[8]!.burst('rate', key, RATE.capacity)));
    await leasesReturned('rate', key);
    calls.push(...(await fleet[9]!.burst('rate', key, RATE.capacity)));
    expect(overshoot(calls, RATE)).toBe(0);
    expect(admitted(calls).length).toBeGreaterThanOrEqual(0.99 * idealCount(calls, RATE));
  });

  it('reject no customer inside the limit, and decide all its calls in process', async () => {
    await Promise.all(fleet.map((service) => service.untilAllowances('roomy')));
    const before = await remoteDecisions();
    await driveAll('roomy', 'steady', 100);
    await sleep(1000);
    const calls = await restAll();
    expect(calls.length).toBeGreaterThan(fleet.length);
    expect(calls.filter(({ allowed }) => !allowed)).toEqual([]);
    expect((await remoteDecisions()) - before).toBe(0);
  });

  it("pass a rested key's whole burst on one of them, after all had leases", async () => {
    await driveAll('rate', 'rested', 5);
    await sleep(1500);
    await restAll();
    await until(
      'a full bucket',
      async () =>
        (await server.api.get('/policies/rate/balance?key=rested')).remaining === RATE.capacity,
    );
    await leasesReturned('rate', 'rested');
    expect(admitted(await fleet[3]!.burst('rate', 'rested', RATE.capacity))).toHaveLength(
      RATE.capacity,
    );
  });

  it('admit 4 in all when two make 20 calls at once on a capacity of 4', async () => {
    const calls = await fromAll(fleet.slice(0, 2), (service) => service.burst('four', 'k', 20));
    expect(admitted(calls)).toHaveLength(4);
  });

  it('mint no tokens and strand none in a rolling deploy', async () => {
    const rolling = fleet.slice(0, 3);
    const calls: Call[] = [];
    await driveAll('stock', 'deploy', 20, rolling);
    for (const [index, old] of [...rolling.entries()]) {
      const next = await Service.start(options);
      await next.drive('stock', 'deploy', 20);
      calls.push(...(await old.rest()));
      expect(await old.close()).toMatchObject({ code: 0 });
      fleet[index] = rolling[index] = next;
    }
    calls.push(...(await restAll(rolling)));
    await until('the rest of the bucket', async () => {
      calls.push(...(await fleet[5]!.burst('stock', 'deploy', 3000)));
      return (await server.api.get('/policies/stock/balance?key=deploy')).remaining === 0;
    });
    expect(admitted(calls)).toHaveLength(3000);
    await expect
      .poll(
        async () =>
          (await server.api.get('/policies/stock/usage?window=15m&key=deploy')).totals.admitted,
        { timeout: 30_000 },
      )
      .toBe(3000);
  });

  it('lose no usage and leave no lease when one exits without closing', async () => {
    const worker = await Service.start(options);
    const balance = () => server.api.get('/policies/stock/balance?key=exit');
    let count = 0;
    await until('a lease', async () => {
      count += (await worker.burst('stock', 'exit', 10)).length;
      return (await balance()).leases.length > 0;
    });
    // A lease whose ask is in flight cannot be given back in the same breath.
    await until('its last ask', async () => (await balance()).remaining === 3000 - count);
    await worker.stats();
    count += await worker.takeAndExit('stock', 'exit');
    await expect
      .poll(
        async () => (await server.api.get('/policies/stock/usage?window=15m&key=exit')).totals,
        {
          timeout: 30_000,
        },
      )
      .toMatchObject({ admitted: count });
    expect(await balance()).toMatchObject({
      remaining: 3000 - count,
      leases: [],
    });
  });

  it("write off a killed one's lease, which is a small part of the bucket", async () => {
    const doomed = await Service.start(options);
    await doomed.drive('stock', 'crash', 20);
    await sleep(1000);
    const calls = await doomed.rest();
    await doomed.child.kill();
    calls.push(...(await fleet[0]!.burst('stock', 'crash', 3000)));
    expect(admitted(calls).length).toBeLessThanOrEqual(3000);
    expect(admitted(calls).length).toBeGreaterThan(2700);
  });
});

describe('the connection', () => {
  it('passes one call of cost 4 on a capacity of 10 among 20 idle instances', async () => {
    const limiters = Array.from({ length: 20 }, () =>
      inProcess({ policies: { small: { capacity: 10, refill: 10 } } }),
    );
    await Promise.all(limiters.map(connected));
    expect(await limiters[7]!.take('small', 'k', { cost: 4 })).toMatchObject({
      allowed: true,
      remaining: 6,
    });
  });

  it('has one call wait for a server that stops answering, reports the outage, and recovers', async () => {
    const limiter = inProcess({
      // Too small for an allowance, so a key's first call asks.
      policies: { strict: { ...RATE, capacity: 3, onOutage: 'deny' } },
      timeout: 250,
    });
    await connected(limiter);
    server.child.freeze();
    onTestFinished(() => server.child.thaw());
    expect(limiter.takeNow('strict', 'first')).toBeUndefined();
    expect(await limiter.take('strict', 'first')).toMatchObject({ reason: 'outage' });
    expect(limiter.takeNow('strict', 'second')).toMatchObject({ reason: 'outage' });
    server.child.thaw();
    await until('a recovery', async () => (await limiter.take('strict', 'third')).allowed);
    const { outageDecisions } = limiter.stats().policies[0]!;
    await expect
      .poll(async () => (await server.api.get('/instances?policy=strict')).items, {
        timeout: 30_000,
      })
      .toMatchObject([{ stats: { outageDecisions } }]);
  });

  it('rejects no customer of one of 20 instances, during a ten-minute outage or after it', async () => {
    const proxy = await startProxy(server.port);
    onTestFinished(() => proxy.stop());
    const pinned = { pinned: { capacity: 40, refill: 20 } };
    let skippedMs = 0;
    await Promise.all(Array.from({ length: 19 }, () => connected(inProcess({ policies: pinned }))));
    const limiter = inProcess({
      policies: pinned,
      url: proxy.url,
      now: () => performance.now() + skippedMs,
    });
    await connected(limiter);
    const reasons = new Set<string>();
    const send = async (calls: number, pause: () => unknown) => {
      for (let call = 0; call < calls; call++) {
        reasons.add((await limiter.take('pinned', 'k')).reason);
        await pause();
      }
    };
    await send(25, () => sleep(100));
    proxy.refuse();
    await until('the outage', () => limiter.status === 'disconnected');
    await send(6000, () => (skippedMs += 100));
    proxy.heal();
    await connected(limiter);
    await send(15, () => sleep(100));
    expect([...reasons]).toEqual(['ok']);
  });

  it('notices that it has gone silent, reconnects, and applies what changed meanwhile', async () => {
    const proxy = await startProxy(server.port);
    onTestFinished(() => proxy.stop());
    const limiter = inProcess({
      policies: { quiet: { ...RATE, scope: 'instance' } },
      url: proxy.url,
    });
    await connected(limiter);
    proxy.drop();
    proxy.heal();
    await server.api.patch('/policies/quiet', { capacity: 7 });
    await until('the new policy', () => limiter.takeNow('quiet', 'k')!.limit === 7);
    expect(proxy.accepted).toBeGreaterThan(1);
  });

  it('makes one attempt at a time after five drops, and lets the process exit', async () => {
    const proxy = await startProxy(server.port);
    onTestFinished(() => proxy.stop());
    const service = await Service.start({ ...options, url: proxy.url });
    for (let drops = 1; drops < 5; drops++) {
      proxy.cut();
      await until('another attempt', () => proxy.accepted > drops);
      await service.untilStatus('connected');
      expect(proxy.accepted).toBe(drops + 1);
    }
    proxy.refuse();
    await service.untilStatus('disconnected');
    expect(await service.close()).toMatchObject({ code: 0 });
    await until('no connection to be left', () => proxy.openConnections === 0);
  });

  it('makes no attempt after close, while its twin that is left open makes three', async () => {
    const proxies = await Promise.all([startProxy(server.port), startProxy(server.port)]);
    onTestFinished(async () => void (await Promise.all(proxies.map((proxy) => proxy.stop()))));
    const limiters = proxies.map(({ url }) => inProcess({ url }));
    await Promise.all(limiters.map(connected));
    for (const proxy of proxies) proxy.refuse();
    await until('the outage', () => limiters.every(({ status }) => status === 'disconnected'));
    await limiters[0]!.close();
    // An attempt that was under way arrives before the twin's next.
    const [closed, open] = proxies;
    const untilAttempts = (more: number, from = open!.accepted) =>
      until('attempts', () => open!.accepted >= from + more, { timeoutMs: 50_000 });
    await untilAttempts(1);
    const { accepted } = closed!;
    await untilAttempts(3);
    expect(closed!.accepted).toBe(accepted);
  });
});
