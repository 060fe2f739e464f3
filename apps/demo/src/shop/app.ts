import type { Limiter } from '@spillway/sdk';
import { rateLimit } from '@spillway/sdk/fastify';
import fastify, { type FastifyInstance, type FastifyRequest } from 'fastify';
import { setTimeout as sleep } from 'node:timers/promises';
import { planIn, type POLICIES } from './policies';
import { ROUTES } from './routes';

export function createShop(limiter: Limiter<keyof typeof POLICIES>): FastifyInstance {
  const shop = fastify({ trustProxy: 'loopback', forceCloseConnections: true });
  for (const [url, { method, keyHeader, limits, takesMs, reply }] of Object.entries(ROUTES)) {
    const onRequest = limits.map(({ policy, cost }) =>
      rateLimit(limiter, {
        policy,
        cost,
        key: keyHeader === undefined ? undefined : { header: keyHeader },
        plan: ({ headers }: FastifyRequest) => planIn(policy, headers['x-plan']?.toString()),
      }),
    );
    shop.route({
      method,
      url,
      onRequest,
      handler: () => (takesMs ? sleep(takesMs, reply()) : reply()),
    });
  }
  return shop;
}
