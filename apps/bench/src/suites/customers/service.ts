import { createLimiter, type Limiter } from '@spillway/sdk';
import { idOf, LIMIT } from './installation';

let limiter: Limiter<'customers'>;

/** Returns how long it took to be ready. */
export async function start(url: string, token: string): Promise<number> {
  const startMs = performance.now();
  const policies = { customers: { ...LIMIT, scope: 'instance', perCustomer: true } } as const;
  limiter = createLimiter({ url, token, policies, readyTimeout: '1m' });
  await limiter.ready();
  if (limiter.takeNow('customers', idOf(1))?.limit !== LIMIT.plans.pro.capacity)
    throw new Error("The customers' plans have not arrived");
  return performance.now() - startMs;
}

export function stop(): Promise<void> {
  return limiter.close();
}
