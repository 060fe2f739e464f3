import { createLimiter } from '@spillway/sdk';
import { setTimeout } from 'node:timers/promises';

const PAUSE_MS = 10;

/** In milliseconds, by kind of policy. */
export type RoundTrips = Record<'rate' | 'quota', number[]>;

let probing: Promise<RoundTrips>;
let isStopped = false;

/** Takes from keys never seen before, each of which needs the server. A quota's grant also needs its database. */
export async function start(url: string, token: string): Promise<void> {
  const policies = {
    // Too small for an allowance, which would let the instance decide without asking.
    'probe-rate': { capacity: 3, refill: 10 },
    'probe-quota': { capacity: 10, resets: 'day' },
  } as const;
  const limiter = createLimiter({ service: 'probe', url, token, policies });
  await limiter.ready();
  if (limiter.status !== 'connected') throw new Error(`The probe is ${limiter.status}`);
  isStopped = false;
  probing = (async () => {
    const roundTripsMs: RoundTrips = { rate: [], quota: [] };
    for (let call = 0; !isStopped; call++) {
      const kind = call % 2 ? 'rate' : 'quota';
      const startMs = performance.now();
      await limiter.take(`probe-${kind}`, crypto.randomUUID());
      roundTripsMs[kind].push(performance.now() - startMs);
      await setTimeout(PAUSE_MS);
    }
    await limiter.close();
    return roundTripsMs;
  })();
}

export function stop(): Promise<RoundTrips> {
  isStopped = true;
  return probing;
}
