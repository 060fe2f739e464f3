import { Redis } from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { allow, refuse } from './flexible';
import { playPaced, type PacedCall, type Timings } from './paced-calls';

let limiters: RateLimiterRedis[] = [];

/** Each limiter has a connection of its own. */
export async function connect(
  url: string,
  count: number,
  limit: { points: number; duration: number },
): Promise<void> {
  const clients = Array.from(
    { length: count },
    () => new Redis(url, { enableOfflineQueue: false, lazyConnect: true }),
  );
  await Promise.all(clients.map((client) => client.connect()));
  limiters = clients.map((storeClient) => new RateLimiterRedis({ storeClient, ...limit }));
}

export function play(calls: PacedCall[]): Promise<Timings> {
  return playPaced(calls, (instance, key, cost) =>
    limiters[instance]!.consume(key, cost).then(allow, refuse),
  );
}
