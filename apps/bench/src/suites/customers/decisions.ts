import { createLimiter, type Limiter } from '@spillway/sdk';
import { idOf, LIMIT } from './installation';

const DECISIONS = 600_000;

let limiter: Limiter<'customers' | 'plain'>;

/** Returns how long it took to be ready. */
export async function start(url: string, token: string): Promise<number> {
  const startMs = performance.now();
  const local = { ...LIMIT, scope: 'instance' } as const;
  const policies = { customers: { ...local, perCustomer: true }, plain: local };
  limiter = createLimiter({ url, token, policies, readyTimeout: '1m' });
  await limiter.ready();
  if (limiter.takeNow('customers', idOf(1))?.limit !== LIMIT.plans.pro.capacity)
    throw new Error("The customers' plans have not arrived");
  return performance.now() - startMs;
}

export function decisionNs(policy: 'customers' | 'plain', keyCount: number): number {
  const keys = Array.from({ length: keyCount }, (_, index) => idOf(index));
  const startMs = performance.now();
  for (let call = 0; call < DECISIONS; call++) {
    if (!limiter.takeNow(policy, keys[call % keyCount]!)?.allowed)
      throw new Error('A call was refused');
  }
  return ((performance.now() - startMs) * 1e6) / DECISIONS;
}

export function stop(): Promise<void> {
  return limiter.close();
}
