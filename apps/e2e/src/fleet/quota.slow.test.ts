import type { LimiterOptions } from '@spillway/sdk';
import { startServer, until, withinOneMonth, type RunningServer } from '@spillway/testbed';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { admitted } from './testing/measure';
import { Service, fromAll } from './testing/service';

const CAPACITY = 100_000;
const policies = { quota: { capacity: CAPACITY, resets: 'month' } } as const;
const PATIENTLY = { timeout: 90_000, interval: 100 };

let server: RunningServer;
let options: LimiterOptions;
beforeAll(async () => {
  server = await startServer();
  const token = await server.api.createToken('sdk');
  options = { url: server.url, token, policies, timeout: 20_000 };
});
afterAll(() => server.stop());

const test = (title: string, run: () => Promise<void>) => it(title, withinOneMonth(run), 180_000);

/** Three services that have used some of a new key, and of which some hold a lease on it now. */
async function busyFleet() {
  const key = crypto.randomUUID();
  const services = await Promise.all([1, 2, 3].map(() => Service.start(options)));
  onTestFinished(async () => void (await Promise.all(services.map(({ child }) => child.kill()))));
  const balance = () => server.api.get(`/policies/quota/balance?key=${key}`);
  let used = 0;
  const use = async (calls: number) => {
    const made = await fromAll(services, (service) => service.burst('quota', key, calls));
    used += admitted(made).length;
    return used;
  };
  await until('leases', async () => (await use(20)) >= 600 && (await balance()).leases.length > 0);
  const books = async () => {
    const { remaining, leases } = await balance();
    const { totals } = await server.api.get(`/policies/quota/usage?window=15m&key=${key}`);
    return { charged: CAPACITY - remaining, usage: totals.admitted, leases: leases.length };
  };
  return { key, services, use, books, used: () => used };
}

test('charges what was used, and no more, through a clean restart of the server', async () => {
  const { services, use, books } = await busyFleet();
  const used = await use(5);
  await server.stop();
  await server.start();
  await Promise.all(services.map((service) => service.untilStatus('connected')));
  await expect.poll(books, PATIENTLY).toEqual({ charged: used, usage: used, leases: 0 });
});

test('never charges more than was used by services that are killed, and gives their leases back', async () => {
  const { key, services, use, books, used } = await busyFleet();
  const reported = used();
  await expect.poll(async () => (await books()).charged, PATIENTLY).toBe(reported);
  await until('leases', async () => (await use(20)) && (await books()).leases > 0);
  await Promise.all(services.map(({ child }) => child.kill()));
  await expect.poll(async () => (await books()).leases, PATIENTLY).toBe(0);
  const { charged } = await books();
  expect(charged).toBeLessThanOrEqual(used());
  expect(charged).toBeGreaterThanOrEqual(reported);

  const { body } = await server.api.request('POST', '/check', {
    body: { policy: 'quota', key, cost: CAPACITY - charged },
  });
  expect(body).toMatchObject({ allowed: true, remaining: 0 });
});

test('charges a frozen service nothing for its lease, and the rest of what it used when it thaws', async () => {
  const { services, use, books } = await busyFleet();
  const used = await use(5);
  for (const { child } of services) child.freeze();
  await expect.poll(async () => (await books()).leases, PATIENTLY).toBe(0);
  expect((await books()).charged).toBeLessThanOrEqual(used);
  for (const { child } of services) child.thaw();
  await expect.poll(books, PATIENTLY).toEqual({ charged: used, usage: used, leases: 0 });
});
