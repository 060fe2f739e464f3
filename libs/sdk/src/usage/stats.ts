import {
  REJECTION_REASONS,
  ROUND_TRIP_BOUNDS_MS,
  WAIT_BOUNDS_MS,
  type Priority,
} from '@spillway/contracts';
import type { LivePolicy } from '@spillway/engine';
import type { Histogram, PolicyStats, PriorityStats } from '../types/stats';

export function statsOf(policy: LivePolicy): PolicyStats {
  const totals = policy.meter.totals();
  const rejected = REJECTION_REASONS.map((reason) => [reason, totals.rejected?.[reason] ?? 0]);
  const { waiting, running } = policy.meter.load;
  const ofPriority = (priority: Priority): PriorityStats => {
    const { waited = 0, waits, waitedMs = 0 } = totals.byPriority?.[priority] ?? {};
    return {
      waited,
      waits: histogram(WAIT_BOUNDS_MS, waits),
      waitedMs,
      waiting: waiting[priority],
      running: running[priority],
    };
  };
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
    byPriority: { high: ofPriority('high'), normal: ofPriority('normal'), low: ofPriority('low') },
    keys: policy.keyCount,
    waiting: waiting.high + waiting.normal + waiting.low,
    unreleased: running.high + running.normal + running.low,
  };
}

function histogram(boundsMs: readonly number[], counts: readonly number[] = []): Histogram {
  return {
    boundsMs: [...boundsMs],
    counts: Array.from({ length: boundsMs.length + 1 }, (_, bucket) => counts[bucket] ?? 0),
  };
}
