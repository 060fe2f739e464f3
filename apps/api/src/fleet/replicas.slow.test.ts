import { CLOSE_CODES } from '@spillway/contracts';
import {
  ApiClient,
  canRun,
  startProxy,
  startRedis,
  startRedisCluster,
  until,
  withinOneMonth,
  type RedisCluster,
} from '@spillway/testbed';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Broadcast, SharedRedis } from '../platform';
import { TestApi, emptyDatabase, refusedCommands, startTestApi, urlOfRedisUser } from '../testing';
import { Ledger } from './ledger/ledger';
import { LedgerJournalStore } from './ledger/memory/journal.store';
import { OwnershipStore } from './ledger/ownership.store';
import type { LedgerScripts } from './ledger/redis/scripts';
import { SwapBatcher } from './ledger/swap/swap-batcher';
import { instanceCases } from './testing/instance-cases';
import { ledgerCases } from './testing/ledger-cases';
import { quotaCases } from './testing/quota-cases';
import { WireClient, freshName, hourly } from './testing/wire-client';

const stopLater = <Server extends { stop(): Promise<unknown> }>(server: Server) => {
  onTestFinished(async () => void (await server.stop()));
  return server;
};

describe.runIf(canRun('Replicas', 'postgres', 'redis')).each([
  ['a single Redis', startRedis],
  ['a Redis Cluster', startRedisCluster],
])('two replicas on %s', (_, start) => {
  const [api, other] = [new TestApi(), new TestApi()];
  let redis: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    redis = await start();
    await api.start({
      ...(await emptyDatabase('postgres')),
      REDIS_URL: await urlOfRedisUser(redis),
    });
    await other.start(api.environment);
  });
  afterEach(async () => expect(await refusedCommands(redis)).toEqual([]));
  afterAll(async () => {
    await Promise.all([api.stop(), other.stop()]);
    await redis.stop();
  });

  describe('the ledger', () => ledgerCases(api, () => other));
  describe('a quota', () => quotaCases(api, () => other));
  describe('instances', () => instanceCases(api, () => other));

  it('shares checks and peer counts', async () => {
    const policy = freshName();
    const policies = { [policy]: hourly(7, { onOutage: 'deny' }) };
    const client = await WireClient.join(api, policies);
    await WireClient.join(other, policies);
    await client.next('peers', ({ counts }) => String(counts) === `${policy},2`);
    const reasons: string[] = [];
    // On a slow machine a check may give up on Redis, or on a token that the other replica holds.
    await until('the bucket to be empty', async () => {
      const checks = Array.from({ length: 20 }, (_, turn) =>
        (turn % 2 ? api : other).request('POST', '/check', { body: { policy, key: 'k' } }),
      );
      reasons.push(...(await Promise.all(checks)).map(({ body }) => body.reason));
      return (await api.get(`/policies/${policy}/balance?key=k`)).remaining === 0;
    });
    expect(reasons.filter((reason) => reason === 'ok').length).toBeLessThanOrEqual(7);
    expect(reasons.filter((reason) => reason !== 'exhausted').length).toBeGreaterThanOrEqual(7);
    expect((await api.get('/fleet')).replicas).toHaveLength(2);
  });

  it('delivers changes and revocations though every notification is lost', async () => {
    const policy = freshName();
    const { id, token } = await api.post('/tokens', { name: 'to revoke', role: 'sdk' });
    const client = await WireClient.join(new ApiClient(other.serverUrl, token), {
      [policy]: hourly(5),
    });
    const publish = vi.spyOn(api.provider(Broadcast), 'publish').mockReturnValue();
    onTestFinished(() => publish.mockRestore());
    await api.patch(`/policies/${policy}`, { capacity: 6 });
    expect((await client.nextSync('change')).edits).toMatchObject([{ policy: { capacity: 6 } }]);
    await api.delete(`/tokens/${id}`);
    expect((await client.closed).code).toBe(CLOSE_CODES.unauthorised);
  });

  it('counts a refund once when the reply to its write is lost', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(10) });
    await client.served(policy, 'k', 10);
    const scripts = api.provider(SharedRedis).client as unknown as LedgerScripts;
    const swap = scripts.ledgerSwap.bind(scripts);
    const spy = vi.spyOn(scripts, 'ledgerSwap').mockImplementationOnce(async (...args) => {
      await swap(...args);
      throw new Error('Command timed out');
    });
    onTestFinished(() => spy.mockRestore());
    expect(await client.ask({ policy, key: 'k', refund: 3 })).toMatchObject({ spent: 7 });
  });

  it('charges once when the client sends a script again', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(10) });
    const scripts = api.provider(SharedRedis).client as unknown as LedgerScripts;
    for (const name of ['ledgerRead', 'ledgerSwap'] as const) {
      const script: any = scripts[name].bind(scripts);
      const twice = (...args: unknown[]) => script(...args).then(() => script(...args));
      const spy = vi.spyOn(scripts, name).mockImplementation(twice);
      onTestFinished(() => spy.mockRestore());
    }
    const asks = Array.from({ length: 100 }, (_, key) => ({ policy, key: `k${key}`, calls: [1] }));
    await client.askAll(asks);
    expect(await client.askAll(asks)).toMatchObject(asks.map(() => ({ spent: 2 })));
  });

  it('warns of a Redis that may evict', async () => {
    const [node] = 'nodes' in redis ? redis.nodes : [redis];
    const warnings = async () => {
      await api.runJob('redis-safety');
      return (await api.get('/fleet')).ledger.warnings;
    };
    expect(await warnings()).toEqual([]);
    await node!.call('CONFIG', 'SET', 'maxmemory', '1gb', 'maxmemory-policy', 'volatile-lru');
    expect(String(await warnings())).toMatch(/noeviction/);
    expect(api.logs.join()).toContain('noeviction');
    await node!.call('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
    expect(await warnings()).toEqual([]);
  });

  it('fails asks while Redis is away, and goes on from its data afterwards', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(10) });
    await client.served(policy, 'k', 4);
    const nodes = 'nodes' in redis ? redis.nodes : [redis];
    await Promise.all(nodes.map((node) => node.stop()));
    expect(await client.ask({ policy, key: 'k', calls: [1] })).toEqual({ failed: true });
    expect((await api.get('/fleet')).ledger.problem).toMatch(/Redis/);
    await Promise.all(nodes.map((node) => node.start()));
    await until('the ledger', async () => !(await client.ask({ policy, key: 'k' })).failed);
    expect(await client.served(policy, 'k', 10)).toBe(6);
  });

  if (start !== startRedisCluster) return;
  it('answers for the other nodes while one is frozen', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(10) });
    const asks = Array.from({ length: 100 }, (_, key) => ({ policy, key: `k${key}` }));
    const failures = async () => (await client.askAll(asks)).filter(({ failed }) => failed).length;
    await until('every node', async () => (await failures()) === 0);
    const { child } = (redis as RedisCluster).nodes[1]!;
    child.freeze();
    onTestFinished(() => child.thaw());
    await failures();
    // Once the node is known to be down, no ask waits for it.
    const rounds = vi.spyOn(SwapBatcher.prototype as any, 'play');
    onTestFinished(() => rounds.mockRestore());
    const failed = await failures();
    const calls = [...rounds.mock.calls];
    // Before any assertion, since the check after each test needs every node.
    child.thaw();
    expect(failed).toBeGreaterThan(0);
    // The keeper visits other tests' keys meanwhile.
    const played = (calls.flat(2) as any[]).filter(({ address }) => address.policy === policy);
    // A key that expires between its read and its write is played twice.
    expect(new Set(played.map(({ address }) => address.key)).size).toBe(asks.length - failed);
    await until('every node', async () => (await failures()) === 0);
  });
});

it.runIf(canRun('A silent Redis', 'postgres', 'redis'))(
  'connects again when Redis goes silent, as a primary does that is replaced',
  async () => {
    const redis = stopLater(await startRedis());
    const proxy = stopLater(await startProxy(redis.port));
    const api = stopLater(await startTestApi('postgres', { REDIS_URL: proxy.reroute(redis.url) }));
    const client = await WireClient.join(api, { api: hourly(10) });
    await client.served('api', 'k', 4);
    const { subscriber } = api.provider(SharedRedis);
    const resubscribed = new Promise((resolve) => subscriber!.once('ready', resolve));
    proxy.drop();
    proxy.heal();
    await until('Redis', async () => !(await client.ask({ policy: 'api', key: 'k' })).failed);
    expect(await client.served('api', 'k', 10)).toBe(6);
    await resubscribed;
  },
);

describe.runIf(canRun('Two servers without Redis', 'postgres'))('two servers without Redis', () => {
  it('has one stand by and say why, and take over all spending when the other stops', async () => {
    const old = stopLater(await startTestApi('postgres'));
    const next = stopLater(await old.startReplica());
    const policies = { api: { capacity: 10, refill: 0 } };
    const client = await WireClient.join(old, policies);
    await client.served('api', 'k', 4);

    await expect(WireClient.open(next)).rejects.toBe(503);
    const check = await next.request('POST', '/check', { body: { policy: 'api', key: 'k' } });
    expect(check).toMatchObject({
      status: 503,
      body: { detail: expect.stringContaining('REDIS_URL') },
    });
    expect(next.logs.join()).toContain('stands by');
    // An orchestrator stops the old server only once the new one is ready.
    expect((await fetch(`${next.serverUrl}/readyz`)).status).toBe(200);

    await old.stop();
    expect((await client.closed).code).toBe(CLOSE_CODES.goingAway);
    const again = await until('the takeover', () => WireClient.join(next, policies));
    expect(await again.served('api', 'k', 10)).toBe(6);
  });

  it('stops granting before a server that cannot renew its claim is replaced', async () => {
    const old = stopLater(await startTestApi('postgres'));
    const next = stopLater(await old.startReplica());
    const policies = { api: hourly(10) };
    const client = await WireClient.join(old, policies);
    await client.served('api', 'k', 4);
    const claim = vi
      .spyOn(old.provider(OwnershipStore), 'claim')
      .mockRejectedValue(new Error('Cut off, by the test'));
    await until('the takeover', () => next.provider(Ledger).openStore, { intervalMs: 5 });
    expect(await client.ask({ policy: 'api', key: 'k', calls: [1] })).toEqual({ failed: true });
    await expect(
      old.provider(LedgerJournalStore).append(1, { id: 999, lines: [] }),
    ).rejects.toThrow(/taken/);

    claim.mockRestore();
    expect((await client.closed).code).toBe(CLOSE_CODES.goingAway);
    const again = await WireClient.join(next, policies);
    expect(await again.served('api', 'k', 10)).toBe(6);
  });

  it.runIf(canRun('Moving to Redis', 'redis'))(
    'keeps replicas on Redis out too, and hands its quotas on to them',
    withinOneMonth(async () => {
      const redis = stopLater(await startRedis());
      const single = stopLater(await startTestApi('postgres'));
      const replica = stopLater(await single.startReplica({ REDIS_URL: redis.url }));
      const policies = { api: { capacity: 10, resets: 'month' } };
      await (await WireClient.join(single, policies)).served('api', 'k', 4);
      await expect(WireClient.open(replica)).rejects.toBe(503);
      await single.stop();
      const client = await until('the takeover', () => WireClient.join(replica, policies));
      expect(await client.served('api', 'k', 10)).toBe(6);
    }),
  );
});
