import { REJECTION_REASONS, ROUND_TRIP_BOUNDS_MS, WAIT_BOUNDS_MS } from '@spillway/contracts';
import type { LivePolicy } from '@spillway/engine';
import type { Histogram, PolicyStats } from '../types/stats';

export function statsOf(policy: LivePolicy): PolicyStats {
  const totals = policy.meter.totals();
  const rejected = REJECTION_REASONS.map((reason) => [reason, totals.rejected?.[reason] ?? 0]);
  let waiting = 0;
  for (const queue of policy.queues.values()) waiting += queue.length;
  return {
    policy: policy.name,
    admitted: totals.admitted ?? 0,
    admittedTokens: totals.admittedTokens ?? 0,
    rejected: Object.fromEntries(rejected),
    rejectedTokens: totals.rejectedTokens ?? 0,
    waited: totals.waited ?? 0,
    waits: histogram(WAIT_BOUNDS_MS, totals.waits),
    waitedMs: totals.waitedMs ?? 0,
    shadowRejected: totals.shadowRejected ?? 0,
    remoteDecisions: totals.remoteDecisions ?? 0,
    outageDecisions: totals.outageDecisions ?? 0,
    recalls: totals.recalls ?? 0,
    roundTrips: histogram(ROUND_TRIP_BOUNDS_MS, totals.roundTrips),
    evictedKeys: totals.evictedKeys ?? 0,
    keys: policy.keyCount,
    waiting,
    unreleased: policy.slots?.taken ?? 0,
  };
}

function histogram(boundsMs: readonly number[], counts: readonly number[] = []): Histogram {
  return {
    boundsMs: [...boundsMs],
    counts: Array.from({ length: boundsMs.length + 1 }, (_, bucket) => counts[bucket] ?? 0),
  };
}
