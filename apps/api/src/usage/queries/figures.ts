import {
  REJECTION_REASONS,
  ROUND_TRIP_BOUNDS_MS,
  WAIT_BOUNDS_MS,
  type CallCounts,
  type Folded,
  type LeaseFigures,
  type Percentiles,
  type UsageFigures,
} from '@spillway/contracts';
import { notesOf } from '../storage/notes';
import * as t from '../storage/tally';
import { toIso } from './time-range';

export function callCountsOf(tally: t.Tally): CallCounts {
  return {
    admitted: tally[t.ADMITTED]!,
    rejected: t.rejectedOf(tally),
    waited: tally[t.WAITED]!,
    shadowRejected: tally[t.SHADOW_REJECTED]!,
  };
}

export function admittedTokensOf(tally: t.Tally): number {
  return Math.max(0, t.settledTokensOf(tally));
}

export function rejectedTokensOf(tally: t.Tally): number {
  return tally[t.REJECTED_TOKENS]! + tally[t.ELSEWHERE_TOKENS]!;
}

/** The calls that the limit itself refused, by reason. Every known reason is there. */
export function refusalsOf(tally: t.Tally): Record<string, number> {
  return {
    ...Object.fromEntries(REJECTION_REASONS.map((reason) => [reason, 0])),
    ...byReason(notesOf(tally, 'reason'), tally[t.REJECTED_OTHERWISE]!),
    ...Object.fromEntries([...t.REASON_COLUMNS].map(([reason, at]) => [reason, tally[at]!])),
  };
}

/** What the notes do not account for is `other`. */
function byReason(notes: { reason: string; count: number }[], all: number): Record<string, number> {
  const named = notes.filter(({ reason }) => reason !== 'other');
  const other = all - sumOf(named.map(({ count }) => count));
  const counts = Object.fromEntries(named.map(({ reason, count }) => [reason, count]));
  return other > 0 ? { ...counts, other } : counts;
}

export function peakUsedOf(tally: t.Tally): number {
  return tally[t.PEAK_USED]! / t.FULLY_USED;
}

export function waitPercentileOf(waits: number[], percentile: number): number | null {
  return percentileOf(waits, WAIT_BOUNDS_MS, percentile);
}

export function roundTripPercentileOf(roundTrips: number[], percentile: number): number | null {
  return percentileOf(roundTrips, ROUND_TRIP_BOUNDS_MS, percentile);
}

export function figuresOf(tally: t.Tally): UsageFigures {
  const waits = percentilesOf((percentile) => waitPercentileOf(t.waitsOf(tally), percentile));
  const timeOf = (column: number): string | null => (tally[column] ? toIso(tally[column]) : null);
  return {
    ...callCountsOf(tally),
    exhausted: t.exhaustedOf(tally),
    rejectedBy: { ...refusalsOf(tally), elsewhere: tally[t.REJECTED_ELSEWHERE]! },
    admittedTokens: admittedTokensOf(tally),
    rejectedTokens: rejectedTokensOf(tally),
    waitMs: waits && { ...waits, mean: tally[t.WAITED_US]! / 1000 / (tally[t.WAITED] || 1) },
    exhaustedSeconds: tally[t.EXHAUSTED_SECONDS]!,
    exhaustedMinutes: tally[t.EXHAUSTED_MINUTES]!,
    peakUsed: peakUsedOf(tally),
    lastSeenAt: timeOf(t.LAST_SEEN),
    lastExhaustedAt: timeOf(t.LAST_EXHAUSTED),
  };
}

export function leaseFiguresOf(tally: t.Tally): LeaseFigures {
  const decisions = t.decisionsOf(tally);
  const roundTrips = t.roundTripsOf(tally);
  return {
    decisions,
    inProcessShare: decisions > 0 ? Math.max(0, 1 - tally[t.REMOTE_DECISIONS]! / decisions) : null,
    remoteDecisions: tally[t.REMOTE_DECISIONS]!,
    askedBecause: byReason(notesOf(tally, 'asked'), tally[t.REMOTE_DECISIONS]!),
    outageDecisions: tally[t.OUTAGE_DECISIONS]!,
    recalls: tally[t.RECALLS]!,
    roundTrips: sumOf(roundTrips),
    roundTripMs: percentilesOf((percentile) => roundTripPercentileOf(roundTrips, percentile)),
    evictedKeys: tally[t.EVICTED_KEYS]!,
  };
}

export function foldedOf(other: t.Tally, keyCap: number): Folded {
  return t.callsOf(other) > 0 ? { ...callCountsOf(other), keyCap } : null;
}

function sumOf(counts: number[]): number {
  return counts.reduce((sum, count) => sum + count, 0);
}

export function percentilesOf(at: (percentile: number) => number | null): Percentiles | null {
  const p50 = at(50);
  return p50 === null ? null : { p50, p95: at(95)!, p99: at(99)! };
}

/** As Prometheus does: evenly within a bucket, and the last bound for what lies beyond it. */
function percentileOf(counts: number[], bounds: number[], percentile: number): number | null {
  let rank = (sumOf(counts) * percentile) / 100;
  if (rank === 0) return null;
  for (const [bucket, upper] of bounds.entries()) {
    const count = counts[bucket] ?? 0;
    const lower = bounds[bucket - 1] ?? 0;
    if (rank <= count) return Math.round((lower + ((upper - lower) * rank) / count) * 1000) / 1000;
    rank -= count;
  }
  return bounds.at(-1)!;
}
