import { canRun, freshDatabase, startServer, withinOneMonth } from '@spillway/testbed';
import { expect, it, onTestFinished } from 'vitest';
import { admitted } from './testing/measure';
import { Service, fromAll } from './testing/service';

const policies = {
  api: { capacity: 5, refill: 1, per: '1h' },
  quota: { capacity: 100, resets: 'month', onOutage: 'deny' },
} as const;

async function survivesKill(databaseUrl?: string) {
  const server = await startServer({ databaseUrl });
  const options = {
    url: server.url,
    token: await server.api.createToken('sdk'),
    policies,
    timeout: 20_000,
  };
  const services = await Promise.all([Service.start(options), Service.start(options)]);
  onTestFinished(
    async () =>
      void (await Promise.all(
        [server, ...services.map(({ child }) => child)].map((each) => each.kill()),
      )),
  );

  const acknowledged: string[] = [];
  const editing = (async () => {
    for (;;) {
      const key = `customer-${acknowledged.length}`;
      await server.api.post('/policies/api/overrides', { key, capacity: 77 });
      acknowledged.push(key);
    }
  })().catch(() => {});
  await server.child.until('some edits', () => acknowledged.length >= 10);
  const calls = await fromAll(services, (service) => service.burst('quota', 'k', 15));
  await server.kill();
  await editing;
  await Promise.all(services.map((service) => service.untilStatus('disconnected')));
  await server.start();
  await Promise.all(services.map((service) => service.untilStatus('connected')));

  const { items } = await server.api.get('/policies/api/overrides?limit=1000');
  expect(items.map(({ key }: { key: string }) => key)).toEqual(
    expect.arrayContaining(acknowledged),
  );
  expect(await services[0]!.burst('api', acknowledged.at(-1)!)).toMatchObject([
    { allowed: true, limit: 77 },
  ]);

  await server.child.until('the rest of the quota', async () => {
    calls.push(...(await fromAll(services, (service) => service.burst('quota', 'k', 100))));
    return (await server.api.get('/policies/quota/balance?key=k')).remaining === 0;
  });
  expect(admitted(calls).length).toBeLessThanOrEqual(100);
  expect(admitted(calls).length).toBeGreaterThan(50);
  await expect
    .poll(async () => (await server.api.get('/policies/quota/usage?window=15m')).totals, {
      timeout: 30_000,
    })
    .toMatchObject({
      admitted: admitted(calls).length,
      rejected: calls.length - admitted(calls).length,
    });
}

const TITLE =
  'keeps every acknowledged change, quota grant and report through kill -9, and the SDKs come back';

it(
  `${TITLE} (embedded)`,
  withinOneMonth(() => survivesKill()),
  180_000,
);
it.runIf(canRun('kill -9 on a server', 'postgres'))(
  `${TITLE} (postgres)`,
  withinOneMonth(async () => survivesKill(await freshDatabase())),
  180_000,
);
