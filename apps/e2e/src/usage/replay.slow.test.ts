import { createLimiter } from '@spillway/sdk';
import { startServer } from '@spillway/testbed';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';

const TIGHT = { capacity: 5, refill: 1, per: '10s' } as const;
const LOOSE = { capacity: 10, refill: 10, per: '1m' } as const;
const HOURS = 13;

/** Page views over half a day, timed to the second: each is a run of requests from one client. */
const views = fc.record({
  client: fc.nat(200),
  second: fc.nat(HOURS * 3600),
  offsets: fc.array(fc.nat(20), { minLength: 1, maxLength: 20, size: 'max' }),
});
const trace = fc
  .sample(fc.noBias(views), { seed: 1, numRuns: 800 })
  .flatMap(({ client, second, offsets }) =>
    offsets.map((offset) => ({ key: `client-${client}`, atMs: (second + offset) * 1000 })),
  )
  .sort((a, b) => a.atMs - b.atMs);

async function replay(
  limit: typeof TIGHT | typeof LOOSE,
  connection: { url?: string; token?: string } = {},
) {
  let nowMs = 0;
  const limiter = createLimiter({
    ...connection,
    now: () => nowMs,
    policies: { web: { ...limit, scope: 'instance' } },
  });
  await limiter.ready();
  const rejectedBy = new Map<string, number>();
  let rejected = 0;
  for (const { key, atMs } of trace) {
    nowMs = atMs;
    if ((await limiter.take('web', key)).allowed) continue;
    rejectedBy.set(key, (rejectedBy.get(key) ?? 0) + 1);
    rejected++;
  }
  await limiter.close();
  return { counts: { admitted: trace.length - rejected, rejected }, rejectedBy };
}

it('stores a trace replayed on its own clock exactly, through a crash, and predicts another limit', async () => {
  const server = await startServer();
  onTestFinished(async () => void (await server.kill()));
  const { counts, rejectedBy } = await replay(TIGHT, { url: server.url, token: server.adminToken });
  const isStored = async () => (await server.api.get('/policies/web/usage?window=24h')).totals;
  await expect.poll(isStored, { timeout: 30_000 }).toMatchObject(counts);
  await server.kill();
  await server.start();

  const { totals, series } = await server.api.get('/policies/web/usage?window=24h&points=24');
  expect(totals).toMatchObject(counts);
  expect(series.filter(({ admitted }: any) => admitted > 0).length).toBeGreaterThanOrEqual(HOURS);
  const { items } = await server.api.get('/exhausted?window=24h&limit=1000');
  expect(new Map(items.map(({ key, rejected }: any) => [key, rejected]))).toEqual(rejectedBy);
  expect(items[0].rejected).toBe(Math.max(...rejectedBy.values()));

  const other = await replay(LOOSE);
  expect(other.counts.rejected).toBeGreaterThan(100);
  expect(
    await server.api.post('/policies/web/what-if', { window: '24h', change: LOOSE }),
  ).toMatchObject({ ...other.counts, before: counts });
});
