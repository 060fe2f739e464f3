import type { RunningServer } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';

export const POLICIES = {
  /** These three are asked for more than they give. */
  strict: { capacity: 30, refill: 15, onOutage: 'deny' },
  shared: { capacity: 30, refill: 15 },
  quota: { capacity: 100, resets: 'month', onOutage: 'deny' },
  /** Never used up, so its calls pass from leases, and in outages. */
  metered: { capacity: 1_000_000, resets: 'month' },
  /** Its customer stays well inside the limit. */
  roomy: { capacity: 1000, refill: 200 },
  /** The operator keeps changing it. */
  tuned: { capacity: 1, refill: 1, scope: 'instance' },
} as const;

/** Calls a second, from each service. */
export const LOAD = { strict: 20, shared: 20, quota: 10, metered: 20, roomy: 10 };

export const TUNED_CAPACITY = 77;

/** Adds overrides through each server in turn, and returns the keys of those that were acknowledged. */
export async function operate(servers: RunningServer[], label: string, stopped: AbortSignal) {
  const acknowledged: string[] = [];
  const attempts: Promise<unknown>[] = [];
  for (let turn = 0; !stopped.aborted; turn++) {
    const key = `${label}/${turn}`;
    const saved = servers[turn % servers.length]!.api.post('/policies/tuned/overrides', {
      key,
      capacity: TUNED_CAPACITY,
    });
    attempts.push(saved.then(() => acknowledged.push(key)).catch(() => {}));
    await sleep(200);
  }
  await Promise.all(attempts);
  return acknowledged;
}
