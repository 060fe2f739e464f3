import { createLimiter, type Limiter } from '@spillway/sdk';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from './reporting-instance';

/** A quota's lease is a write to the database, so it is asked for less often. */
const PAUSES_MS = { rate: 2, quota: 10 };
const WARM_UP_CALLS = 1000;

let limiter: Limiter;
let policy: keyof typeof PAUSES_MS;
let probing: Promise<number[]>;
let stopped = false;

/** A key never seen before, under a limit too small for an allowance, needs the server. */
async function roundTripMs(): Promise<number> {
  const key = crypto.randomUUID();
  const startMs = performance.now();
  await limiter.take(policy, key);
  return performance.now() - startMs;
}

/** A quota's answer also waits for the database. */
export async function connect({ url, token }: Target, isQuota = false): Promise<void> {
  policy = isQuota ? 'quota' : 'rate';
  limiter = createLimiter({
    url,
    token,
    timeout: '10s',
    policies: {
      [policy]: isQuota ? { capacity: 3, resets: 'month' } : { capacity: 3, refill: 10 },
    },
  });
  await limiter.ready();
  if (limiter.status !== 'connected') throw new Error(`The probe is ${limiter.status}`);
  const warmUpCalls = isQuota ? WARM_UP_CALLS / 10 : WARM_UP_CALLS;
  for (let call = 0; call < warmUpCalls; call++) await roundTripMs();
  if (limiter.stats().policies[0]!.remoteDecisions < warmUpCalls)
    throw new Error('The probe decided calls in process, so it would time no round trip');
}

export function start(): void {
  stopped = false;
  probing = (async () => {
    const roundTripsMs: number[] = [];
    for (; !stopped; await sleep(PAUSES_MS[policy])) roundTripsMs.push(await roundTripMs());
    return roundTripsMs;
  })();
}

export function stop(): Promise<number[]> {
  stopped = true;
  return probing;
}
