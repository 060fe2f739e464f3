import { applySlotAsks } from '@spillway/lease/slots';
import { canRun, startRedis } from '@spillway/testbed';
import { Redis } from 'ioredis';
import { expect, it, onTestFinished } from 'vitest';
import { RedisSlots } from './redis-slots';

it.runIf(canRun('Slots on Redis', 'redis'))(
  'caps the keys of a policy over all replicas',
  async () => {
    const redis = await startRedis();
    const client = new Redis(redis.url);
    onTestFinished(async () => {
      client.disconnect();
      await redis.stop();
    });
    const [one, other] = [1, 2].map(() => new RedisSlots({ client, prefix: '' }, 2));
    const ask = (store: RedisSlots, op: 'take' | 'release', key: string, policy = 'llm') =>
      store.update(policy, key, (entry, nowUs) =>
        applySlotAsks(entry, [{ op, policy, key, id: 1, holder: 'a', forMs: 3.6e6 }], 5, nowUs),
      );
    const share = async () => {
      for (const store of [one, other, one]) await store!.keyCounts.share();
    };

    for (const key of ['first', 'first', 'second']) await ask(one!, 'take', key);
    await share();
    await expect(ask(other!, 'take', 'third')).rejects.toThrow('too many keys');
    await ask(other!, 'release', 'first');
    await share();
    expect((await ask(one!, 'take', 'third')).answers).toEqual([['a', [1, 'granted']]]);
    expect((await ask(one!, 'take', 'first', 'another')).entry).toBeDefined();
  },
);
