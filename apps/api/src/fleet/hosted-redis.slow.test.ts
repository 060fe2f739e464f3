import { canRun, freePort, startRedis, until, type RedisServer } from '@spillway/testbed';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { TestApi, emptyDatabase, urlOfRedisUser } from '../testing';
import { ledgerCases } from './testing/ledger-cases';
import { WireClient, freshName, hourly } from './testing/wire-client';

/** As Redis Cloud is: it is sharded behind one address, and hides CLUSTER. */
async function startShardedRedis(): Promise<RedisServer> {
  const redis = await startRedis([
    ...['--cluster-enabled', 'yes', '--cluster-port', String(await freePort())],
    ...['--rename-command', 'CLUSTER', 'HIDDEN'],
  ]);
  await redis.call('HIDDEN', 'ADDSLOTSRANGE', 0, 16_383);
  await until('the slots', () => redis.call('MGET', 'a'));
  return redis;
}

describe.runIf(canRun('A hosted Redis', 'postgres', 'redis'))('replicas on a hosted Redis', () => {
  const [api, other] = [new TestApi(), new TestApi()];
  let redis: RedisServer;
  beforeAll(async () => {
    redis = await startShardedRedis();
    const url = await urlOfRedisUser(redis, ['~*', '&*', '+@all', '-@dangerous']);
    await api.start({ ...(await emptyDatabase('postgres')), REDIS_URL: url });
    await other.start(api.environment);
  });
  afterAll(async () => {
    await Promise.all([api.stop(), other.stop()]);
    await redis.stop();
  });

  it('grants a batch whose keys are in many slots', async () => {
    await expect(redis.call('CLUSTER', 'INFO')).rejects.toThrow('unknown command');
    await expect(redis.call('MGET', 'a', 'b')).rejects.toThrow('CROSSSLOT');
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(10) });
    const asks = Array.from({ length: 100 }, (_, key) => ({ policy, key: `k${key}`, calls: [1] }));
    expect(await client.askAll(asks)).toMatchObject(asks.map(() => ({ spent: 1 })));
  });

  it('names the right to INFO once, and fails no job for want of it', async () => {
    await api.runJob('redis-safety');
    expect(api.logs.filter((line) => line.includes('+info'))).toHaveLength(1);
    expect(api.logs.filter((line) => line.includes('"level":"error"'))).toEqual([]);
    expect((await api.get('/fleet')).ledger.warnings).toEqual([expect.stringContaining('+info')]);
  });

  describe('the ledger', () => ledgerCases(api, () => other));
});
