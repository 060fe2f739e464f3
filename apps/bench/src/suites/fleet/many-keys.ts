import { createLimiter, type Limiter } from '@spillway/sdk';
import { memoryInUse } from '../limiters/workload';

const IN_FLIGHT = 500;

let limiter: Limiter;
let bytesBefore = 0;

/** Each key takes once, and then rests. No token comes back until the rate is raised. */
export async function visit(url: string, token: string, keys: number): Promise<void> {
  const policies = { visits: { capacity: 10, refill: 1, per: '1h' } } as const;
  limiter = createLimiter({ url, token, policies, timeout: '10s', readyTimeout: '30s' });
  await limiter.ready();
  bytesBefore = memoryInUse();
  let next = 0;
  const call = async (): Promise<void> => {
    while (next < keys) await limiter.take('visits', `visitor-${next++}`);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, call));
}

export function bufferedRows(): number {
  return limiter.stats().bufferedRows;
}

export function bytesGained(): number {
  return memoryInUse() - bytesBefore;
}
