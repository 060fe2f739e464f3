import {
  canRun,
  freshDatabase,
  startRedis,
  startServer,
  until,
  withinOneMonth,
  type RunningServer,
  type ServerOptions,
} from '@spillway/testbed';
import { expect, it, onTestFinished } from 'vitest';
import { WireClient, hourly } from './testing/wire-client';

const QUOTA_KEYS = 5000;
const BATCH = 500;
const POLICIES = {
  rate: hourly(10),
  quota: { capacity: 10, resets: 'month' },
  'other-rate': hourly(10),
  'other-quota': { capacity: 10, resets: 'month' },
};

/** The longest key, with a character that makes V8 keep two bytes for each. */
const longKey = (index: number) => `€${index}`.padStart(512, 'x');

async function metric({ url, adminToken }: RunningServer, name: string) {
  const reply = await fetch(`${url}/metrics`, {
    headers: { authorization: `Bearer ${adminToken}` },
  });
  return Number(new RegExp(`^${name} (.*)`, 'm').exec(await reply.text())![1]);
}

/** Offers new keys until ten times as many as were let in have been tried. Returns those let in. */
async function spray(client: WireClient, policy: string) {
  const admitted: number[] = [];
  for (let offered = 0; offered <= 10 * admitted.length; offered += BATCH) {
    expect(admitted.length, 'keys let in').toBeLessThan(30_000);
    const indexes = Array.from({ length: BATCH }, (_, at) => offered + at);
    const answers = await client.askAll(
      indexes.map((at) => ({ policy, key: longKey(at), calls: [3] })),
    );
    admitted.push(...indexes.filter((_, at) => answers[at]!.served));
    expect(answers.filter(({ served, full }) => !served && !full)).toEqual([]);
  }
  return admitted;
}

async function expectStillSpent(client: WireClient, policy: string, indexes: number[]) {
  for (let from = 0; from < indexes.length; from += BATCH) {
    const asks = indexes.slice(from, from + BATCH).map((at) => ({ policy, key: longKey(at) }));
    expect(new Set((await client.askAll(asks)).map(({ spent }) => spent))).toEqual(new Set([3]));
  }
}

async function endureSprays(options: ServerOptions, look?: (server: RunningServer) => unknown) {
  const server = await startServer({
    ...options,
    env: { ...options.env, SPILLWAY_QUOTA_KEYS: String(QUOTA_KEYS) },
    nodeArgs: ['--max-old-space-size=160'],
  });
  onTestFinished(async () => void (await server.kill()));
  let client = await WireClient.join(server.api, POLICIES);
  for (const policy of ['rate', 'quota']) {
    await client.served(policy, 'known', 4);
    await server.api.post(`/policies/${policy}/overrides`, { key: 'named', capacity: 7 });
  }

  const ofRate = await spray(client, 'rate');
  const budget = await metric(server, 'spillway_ledger_budget_bytes');
  const share = (await metric(server, 'spillway_ledger_bytes')) / budget;
  expect(share).toBeGreaterThan(0.49);
  expect(share).toBeLessThan(0.6);
  await look?.(server);
  const ofQuota = await spray(client, 'quota');
  expect(ofQuota).toHaveLength(QUOTA_KEYS - 1);

  const expectOthersServed = async (key: string) => {
    for (const policy of ['other-rate', 'other-quota']) {
      expect(await client.served(policy, key, 11)).toBe(10);
    }
    for (const policy of ['rate', 'quota']) {
      expect(await client.served(policy, 'known', 3)).toBe(3);
      expect(await client.served(policy, 'named', 3)).toBe(3);
    }
  };
  await expectOthersServed('new');
  expect((await server.api.get('/fleet')).ledger).toMatchObject({
    problem: null,
    warnings: expect.arrayContaining([expect.stringMatching(/"quota".*SPILLWAY_QUOTA_KEYS/)]),
  });
  expect(server.child.output).toMatch(/rate.*SPILLWAY_LEDGER_MB/);

  await server.stop();
  await server.start();
  client = await until('the ledger', () => WireClient.join(server.api, POLICIES));
  await expectOthersServed('newer');
  await expectStillSpent(client, 'rate', ofRate);
  await expectStillSpent(client, 'quota', ofQuota);
  for (const policy of ['rate', 'quota']) {
    expect(await client.ask({ policy, key: 'a stranger', calls: [1] })).toMatchObject({
      full: true,
    });
  }

  await server.api.patch('/policies/rate', { refill: 1000, per: '1s' });
  await until('room again', () => client.served('rate', 'a stranger', 1));
}

const TITLE =
  'a spray of ten times its cap harms no other policy and no known key, and forgets nothing';

it(
  `${TITLE} (one server)`,
  withinOneMonth(() => endureSprays({})),
  300_000,
);

it.runIf(canRun('A spray on Redis', 'postgres', 'redis'))(
  `${TITLE} (Redis)`,
  withinOneMonth(async () => {
    const redis = await startRedis(['--maxmemory', '24mb']);
    onTestFinished(() => redis.stop());
    const usedBytes = async () =>
      Number(/used_memory:(\d+)/.exec(String(await redis.call('INFO')))![1]);
    const atRest = await usedBytes();
    await endureSprays(
      { databaseUrl: await freshDatabase(), redisUrl: redis.url },
      async (server) => {
        const counted = await metric(server, 'spillway_ledger_bytes');
        expect(((await usedBytes()) - atRest) / counted).toBeLessThan(1.4);
      },
    );
  }),
  300_000,
);
