import {
  canRun,
  startRedis,
  startRedisCluster,
  until,
  type RedisCluster,
  type RedisServer,
} from '@spillway/testbed';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { documentedRights, urlOfRedisUser } from '../testing/redis-user';
import { Broadcast, Topic } from './broadcast';
import type { Identity } from './identity';
import { createLogger } from './logger';
import { SharedRedis } from './redis';

const identity = { installationId: '0123456789abcdef', replicaId: 'one' } as Identity;
const without = (right: string) => documentedRights().filter((other) => other !== right);
const lacks = (rights: string) => `Cannot use REDIS_URL: its user lacks ${rights}. Grant`;
const isOfCluster = (right: string) => right.startsWith('+cluster');

describe.runIf(canRun('Redis rights', 'redis'))("Redis's user", () => {
  let single: RedisServer;
  let cluster: RedisCluster;
  beforeAll(async () => {
    [single, cluster] = await Promise.all([startRedis(), startRedisCluster(2)]);
  });
  afterAll(() => Promise.all([single.stop(), cluster.stop()]));

  async function open(url: string) {
    const logs: string[] = [];
    const logger = createLogger('info', { write: (line) => void logs.push(line) });
    const redis = await SharedRedis.open(url, identity, logger);
    onTestFinished(() => redis.close());
    return { redis, logger, logs };
  }

  it('needs only the documented rights, and the start leaves no key', async () => {
    const { redis } = await open(`${await urlOfRedisUser(single)}/3`);
    expect(await redis.infos()).toEqual([expect.not.stringContaining('keys=')]);
    expect((await open(await urlOfRedisUser(cluster))).redis.primaries()).toHaveLength(2);
  });

  it.each(without('+info'))('is refused at the start without %s', async (right) => {
    const url = isOfCluster(right)
      ? await urlOfRedisUser(cluster, without(right))
      : `${await urlOfRedisUser(single, without(right))}/3`;
    await expect(open(url)).rejects.toThrow(lacks(right));
  });

  it.each([
    ['~* +@all', '&spillway:*'],
    ['%R~* &* +@all', '~spillway:*'],
    ['~* &* +@all -@scripting -@pubsub', '+eval +evalsha +publish +subscribe'],
  ])('with %s is told of %s', async (rights, missing) => {
    const url = await urlOfRedisUser(single, rights.split(' '));
    await expect(open(url)).rejects.toThrow(lacks(missing));
  });

  it('is not moved to database 0 when its own does not exist', async () => {
    await expect(open(`${single.url}/99`)).rejects.toThrow('DB index is out of range');
  });

  it('has a right that is withdrawn later logged, once', async () => {
    const { redis, logger, logs } = await open(await urlOfRedisUser(single));
    const broadcast = new Broadcast(redis, identity, logger);
    const topic = new Topic('news');
    broadcast.subscribe(topic, () => {});
    await broadcast.subscribed();
    await single.call('ACL', 'SETUSER', 'spillway', 'resetchannels');
    await until('the refused subscription', () => logs.length > 0);
    broadcast.publish(topic, undefined);
    await redis.client!.ping();
    expect(logs).toEqual([expect.stringMatching(/refuses messages between replicas: NOPERM/)]);
  });
});
