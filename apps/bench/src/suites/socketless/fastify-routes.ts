import { LOOPBACK } from '@spillway/testbed';
import fastify from 'fastify';
import { Redis } from 'ioredis';
import type { AddressInfo } from 'node:net';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { LIMITS } from '../fleet/driver';

type Body = { policy: 'busy' | 'cold'; key: string };

/** A route that reads the body and says yes, or with Redis, one that asks rate-limiter-flexible. */
export async function listen(redisUrl?: string): Promise<number> {
  const app = fastify();
  if (redisUrl) {
    const storeClient = new Redis(redisUrl, { enableOfflineQueue: false, lazyConnect: true });
    await storeClient.connect();
    const limiterOf = (keyPrefix: Body['policy']): RateLimiterRedis =>
      new RateLimiterRedis({
        storeClient,
        keyPrefix,
        points: LIMITS[keyPrefix].capacity,
        duration: LIMITS[keyPrefix].seconds,
      });
    const limiters = { busy: limiterOf('busy'), cold: limiterOf('cold') };
    app.post<{ Body: Body }>('/api/v1/check', async ({ body }) => {
      const { remainingPoints } = await limiters[body.policy].consume(body.key);
      return { allowed: true, remaining: remainingPoints };
    });
  } else app.post('/api/v1/check', () => ({ allowed: true }));
  await app.listen({ host: LOOPBACK, port: 0 });
  return (app.server.address() as AddressInfo).port;
}
