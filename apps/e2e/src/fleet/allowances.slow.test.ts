import { createLimiter, type LimiterOptions } from '@spillway/sdk';
import {
  canRun,
  freshDatabase,
  startProxy,
  startRedis,
  startServer,
  until,
  type RedisServer,
  type RunningServer,
} from '@spillway/testbed';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { admitted } from './testing/measure';
import { Service, fromAll } from './testing/service';

const CAPACITY = 480;
/** No token comes back during a test, so every count is exact. */
const STOCK = { capacity: CAPACITY, refill: 1, per: '1h', onOutage: 'deny' } as const;
const policies = {
  stock: STOCK,
  lowered: STOCK,
  org: { ...STOCK, capacity: 100 },
  user: { ...STOCK, parent: { policy: 'org', key: 'all' } },
  small: { ...STOCK, capacity: 3 },
  quota: { capacity: CAPACITY, resets: 'month' },
} as const;
const PATIENTLY = { timeout: 30_000, interval: 50 };

async function metric({ url, adminToken }: RunningServer, name: string) {
  const reply = await fetch(`${url}/metrics`, {
    headers: { authorization: `Bearer ${adminToken}` },
  });
  return Number(new RegExp(`^${name} (.*)`, 'm').exec(await reply.text())![1]);
}

describe.runIf(canRun('Allowances', 'postgres', 'redis')).each([1, 2])('on %i servers', (count) => {
  const servers: RunningServer[] = [];
  let redis: RedisServer | undefined;
  let options: LimiterOptions;
  let fleet: Service[] = [];

  beforeAll(async () => {
    if (count > 1) redis = await startRedis();
    const shared = {
      databaseUrl: await freshDatabase(),
      redisUrl: redis?.url,
      adminToken: randomUUID(),
    };
    while (servers.length < count) servers.push(await startServer(shared));
    options = { token: await servers[0]!.api.createToken('sdk'), policies, timeout: 20_000 };
    fleet = await Promise.all(
      [0, 1, 2].map((at) => Service.start({ ...options, url: servers[at % count]!.url })),
    );
  });
  afterAll(async () => {
    await Promise.all([...fleet, ...servers].map(({ child }) => child.kill()));
    await redis?.stop();
  });

  const untilAllowed = (services = fleet, policy = 'stock') =>
    Promise.all(services.map((service) => service.untilAllowances(policy)));
  const remaining = async (key: string, policy = 'stock') =>
    (await servers[0]!.api.get(`/policies/${policy}/balance?key=${key}`)).remaining;
  const burstOnAll = async (policy: string, key: string, services = fleet) =>
    admitted(await fromAll(services, (service) => service.burst(policy, key, CAPACITY))).length;

  /** Takes until the bucket is empty, which outlasts whatever is kept back for a silent instance. */
  async function drain(key: string, policy = 'stock') {
    let taken = 0;
    await until(
      'an empty bucket',
      async () => {
        taken += admitted(await fleet[0]!.burst(policy, key, CAPACITY)).length;
        return (await remaining(key, policy)) <= 0;
      },
      { intervalMs: 250 },
    );
    return taken;
  }

  /** One more instance, on the last server, behind a proxy. */
  async function newcomer() {
    const proxy = await startProxy(servers.at(-1)!.port);
    const service = await Service.start({ ...options, url: proxy.url });
    onTestFinished(async () => {
      proxy.heal();
      await service.child.stop();
      await proxy.stop();
    });
    await untilAllowed([service, ...fleet]);
    return { service, proxy };
  }

  it('decides a key that nobody has seen in process, and books it; but not a quota or a small limit', async () => {
    await untilAllowed();
    const key = randomUUID();
    for (const service of fleet) {
      expect(await service.takeInProcess('stock', key, 3)).toBe(3);
      expect(await service.takeInProcess('quota', key, 1)).toBe(0);
      expect(await service.takeInProcess('small', key, 1)).toBe(0);
    }
    await expect.poll(() => remaining(key), PATIENTLY).toBe(CAPACITY - 9);
  });

  it("passes a rested key's whole burst, on one instance or on all, and no more", async () => {
    await untilAllowed();
    for (const services of [[fleet[1]!], fleet]) {
      const passed: number[] = [];
      for (const key of [randomUUID(), randomUUID(), randomUUID()]) {
        passed.push(await burstOnAll('stock', key, services));
        expect(passed.at(-1)! + (await drain(key))).toBe(CAPACITY);
      }
      // An instance that a busy machine holds up for 100 ms is not waited for, and its part comes later.
      expect(passed).toContain(CAPACITY);
    }
  });

  it('counts `remaining` down exactly, on whichever instances quiet calls land', async () => {
    await untilAllowed();
    const key = randomUUID();
    const seen: number[] = [];
    for (let call = 0; call < 6; call++) {
      seen.push((await fleet[call % 3]!.burst('stock', key))[0]!.remaining);
      await expect.poll(() => remaining(key), PATIENTLY).toBe(CAPACITY - seen.length);
      await sleep(250);
    }
    expect(seen).toEqual([1, 2, 3, 4, 5, 6].map((calls) => CAPACITY - calls));
  });

  it("charges a parent all or nothing, from its children's allowances too", async () => {
    await untilAllowed();
    const keys = fleet.map(() => randomUUID());
    const calls = await Promise.all(
      fleet.map((service, at) => service.burst('user', keys[at]!, 60)),
    );
    expect(admitted(calls.flat()).length + (await drain('all', 'org'))).toBe(100);
    for (const [at, key] of keys.entries()) {
      await expect
        .poll(() => remaining(key, 'user'), PATIENTLY)
        .toBe(CAPACITY - admitted(calls[at]!).length);
    }
  });

  it('tells an instance that joins of the closed keys, and cuts the others for it', async () => {
    await untilAllowed();
    const [spent, fresh] = [randomUUID(), randomUUID()];
    await drain(spent);
    const { service } = await newcomer();
    expect(await service.takeInProcess('stock', spent, 1)).toBe(0);
    // With no answer from a server, what passes is the allowances alone.
    for (const { child } of servers) child.freeze();
    const taken = await fromAll([service, ...fleet], async (each) => [
      await each.takeInProcess('stock', fresh, CAPACITY),
    ]).finally(() => servers.forEach(({ child }) => child.thaw()));
    const sum = taken.reduce((sum, each) => sum + each);
    expect(Math.min(...taken)).toBeGreaterThan(0);
    expect(sum).toBeLessThanOrEqual(CAPACITY / 4);
    expect(sum + (await drain(fresh))).toBe(CAPACITY);
  });

  it("frees a frozen instance's allowance only once its right has lapsed", async () => {
    const { service } = await newcomer();
    const key = randomUUID();
    service.child.freeze();
    const atOnce = await burstOnAll('stock', key, [fleet[0]!]);
    expect(atOnce).toBeGreaterThanOrEqual(CAPACITY * 0.75);
    expect(atOnce + (await drain(key))).toBe(CAPACITY);
    service.child.thaw();
    expect(await service.takeInProcess('stock', key, 1)).toBe(0);
  });

  it('keeps the old allowance back for an instance that has not heard of a lower limit', async () => {
    const { service, proxy } = await newcomer();
    await untilAllowed([service], 'lowered');
    const key = randomUUID();
    proxy.stall();
    await servers[0]!.api.patch('/policies/lowered?waitMs=0', { capacity: 130 });
    await until('the change', async () => {
      const calls = await fromAll(fleet, (each) => each.burst('lowered', randomUUID()));
      return calls.every(({ limit }) => limit === 130);
    });
    const uninformed = await service.takeInProcess('lowered', key, CAPACITY);
    expect(uninformed + (await burstOnAll('lowered', key))).toBeLessThanOrEqual(130);
  });

  it('loses one allowance at most with an instance that dies, and charges no other key', async () => {
    const { service, proxy } = await newcomer();
    const key = randomUUID();
    proxy.drop('up');
    const unreported = await service.takeInProcess('stock', key, CAPACITY);
    await service.child.kill();
    expect(unreported).toBeGreaterThan(0);
    expect(unreported).toBeLessThanOrEqual(CAPACITY / 4 / 4);
    expect(await drain(key)).toBe(CAPACITY);
    const other = randomUUID();
    expect(await drain(other)).toBe(CAPACITY);
  });

  const keeper = () =>
    until('a keeper', async () => {
      const flags = await Promise.all(
        servers.map((server) => metric(server, 'spillway_allowance_keeper')),
      );
      return servers[flags.indexOf(1)];
    });

  it('withholds nothing after a clean restart of the server that gives allowances out', async () => {
    await untilAllowed();
    const server = await keeper();
    await server.stop();
    await server.start();
    const limiter = createLimiter({
      ...options,
      policies: { stock: STOCK },
      url: server.url,
      readyTimeout: 20_000,
    });
    onTestFinished(() => limiter.close());
    expect(await limiter.take('stock', randomUUID(), { cost: CAPACITY })).toMatchObject({
      allowed: true,
    });
  });

  it('admits one bucket in all when that server is killed, and gives allowances again', async () => {
    const { service, proxy } = await newcomer();
    const [closed, open] = [randomUUID(), randomUUID()];
    await drain(closed);
    // A single server's journal is up to a second behind.
    if (count === 1) await sleep(1500);
    const server = await keeper();
    // This instance does not notice, and goes on with the right that it has.
    proxy.stall();
    await server.kill();
    const unheard = await service.takeInProcess('stock', open, CAPACITY);
    await server.start();
    await untilAllowed();
    expect(await burstOnAll('stock', closed)).toBe(0);
    proxy.heal();
    await expect.poll(() => remaining(open), PATIENTLY).toBe(CAPACITY - unheard);
    expect(unheard + (await drain(open))).toBe(CAPACITY);
  });

  if (count === 1) return;
  it('has one keeper after the first was frozen, and after Redis lost its data', async () => {
    const first = await keeper();
    first.child.freeze();
    const second = servers.find((server) => server !== first)!;
    await until('a takeover', () => metric(second, 'spillway_allowance_keeper')).finally(() =>
      first.child.thaw(),
    );
    await until('one keeper', async () => (await metric(first, 'spillway_allowance_keeper')) === 0);
    await redis!.restart({ keepData: false });
    const key = randomUUID();
    await until('Redis', async () => (await remaining(key)) === CAPACITY);
    expect((await burstOnAll('stock', key)) + (await drain(key))).toBe(CAPACITY);
    await untilAllowed();
  });
});
