import { Redis } from 'ioredis';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { LIMITS, drive, type Run, type Traffic } from './driver';

const ALLOWED = { allowed: true };
const REFUSED = { allowed: false };

let storeClient: Redis;

export async function connect(url: string): Promise<void> {
  storeClient = new Redis(url, { enableOfflineQueue: false, lazyConnect: true });
  await storeClient.connect();
}

/** `blocksInMemory` is its own remedy for floods: a key found empty is then refused in process. */
export function run(traffic: Traffic, forMs: number, blocksInMemory = false): Promise<Run> {
  const { capacity: points, seconds: duration } = LIMITS[traffic];
  const limiter = new RateLimiterRedis({
    storeClient,
    keyPrefix: traffic,
    points,
    duration,
    ...(blocksInMemory && { inMemoryBlockOnConsumed: points }),
  });
  return drive(traffic, forMs, (key) => limiter.consume(key).then(allow, refuse));
}

export const allow = (): typeof ALLOWED => ALLOWED;

export function refuse(rejection: unknown): typeof REFUSED {
  if (rejection instanceof RateLimiterRes) return REFUSED;
  throw rejection;
}
