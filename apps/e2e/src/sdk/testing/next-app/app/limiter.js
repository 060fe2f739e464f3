import { createLimiter } from '@spillway/sdk';
import { rateLimit } from '@spillway/sdk/fetch';

// Next.js may evaluate a module once for each route, and the routes must share their buckets.
const limiter = (globalThis.limiter ??= createLimiter({
  service: 'imported',
  timeout: '30s',
  policies: { api: { capacity: 1, refill: 1, per: '1h', onOutage: 'deny' } },
}));

export const limited = rateLimit(limiter, { policy: 'api', key: { header: 'X-Customer' } });
