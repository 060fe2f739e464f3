import { ALLOWANCE_LAPSE_US } from '@spillway/lease';
import { canRun, startRedis, until } from '@spillway/testbed';
import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { SharedRedis } from '../../platform';
import { KeeperElection } from './keeper-election';

async function twoReplicas() {
  const redis = await startRedis();
  const client = new Redis(redis.url);
  onTestFinished(async () => {
    client.disconnect();
    await redis.stop();
  });
  const shared = { client, prefix: '' } as SharedRedis;
  return {
    client,
    one: new KeeperElection(shared, 'one'),
    other: new KeeperElection(shared, 'other'),
  };
}

describe.runIf(canRun('Electing a keeper', 'redis'))('the election of a keeper', () => {
  it('withholds nothing at a first start, whichever replica reaches Redis first', async () => {
    const { one, other } = await twoReplicas();
    expect(await other.claim(false)).toBeUndefined();
    expect(await one.claim(true)).toEqual({ kept: false, waitUs: 0 });
    expect([one.isWon, other.isWon]).toEqual([true, false]);
  });

  it('outwaits a claim that Redis has lost, and then the rights that it gave', async () => {
    const { client, one, other } = await twoReplicas();
    await one.claim(true);
    await client.flushall();
    const elected = await until('a keeper', () => other.claim(false));
    expect(one.isWon).toBe(false);
    expect(elected).toEqual({ kept: false, waitUs: ALLOWANCE_LAPSE_US });
  });
});
