import { PRIORITIES } from '../scheduling';
import type { PriorityCounts, Repeat, UsageCounts } from './report';

const SUMMED = [
  'admitted',
  'admittedTokens',
  'rejectedTokens',
  'rejectedElsewhere',
  'rejectedElsewhereTokens',
  'waited',
  'waitedMs',
  'shadowRejected',
  'settledTokens',
] as const;

/** The server refuses a whole report for one number that is not an exact integer. */
export function cappedCount(count: number): number {
  return Math.max(-Number.MAX_SAFE_INTEGER, Math.min(count, Number.MAX_SAFE_INTEGER));
}

export function addCounts(total: UsageCounts, more: UsageCounts): UsageCounts {
  for (const field of SUMMED) {
    if (more[field]) total[field] = cappedCount((total[field] ?? 0) + more[field]);
  }
  if (more.waits) total.waits = addHistograms(total.waits, more.waits);
  if (more.rejected) total.rejected = addByName(total.rejected, more.rejected);
  if (more.notForTokens) total.notForTokens = addByName(total.notForTokens, more.notForTokens);
  return total;
}

function addByName(
  total: Record<string, number> = {},
  more: Record<string, number>,
): Record<string, number> {
  for (const name of Object.keys(more)) total[name] = (total[name] ?? 0) + more[name]!;
  return total;
}

/** A histogram of one observation. Empty buckets after the last full one are left out. */
export function histogramOf(bounds: readonly number[], value: number): number[] {
  const below = bounds.filter((bound) => bound < value);
  return [...below.fill(0), 1];
}

export function addHistograms(total: number[] = [], more: readonly number[]): number[] {
  more.forEach((count, bucket) => (total[bucket] = (total[bucket] ?? 0) + count));
  return total;
}

/** What a frame says of a policy as a whole. */
export interface PolicyCounts {
  repeats?: Repeat[];
  byPriority?: Record<string, PriorityCounts>;
  remoteDecisions?: number;
  askReasons?: Record<string, number>;
  outageDecisions?: number;
  recalls?: number;
  evictedKeys?: number;
  roundTrips?: number[];
}

export function addPolicyCounts(total: PolicyCounts, more: PolicyCounts): PolicyCounts {
  for (const field of ['remoteDecisions', 'outageDecisions', 'recalls', 'evictedKeys'] as const) {
    if (more[field]) total[field] = (total[field] ?? 0) + more[field];
  }
  if (more.roundTrips) total.roundTrips = addHistograms(total.roundTrips, more.roundTrips);
  if (more.askReasons) total.askReasons = addByName(total.askReasons, more.askReasons);
  for (const priority of PRIORITIES) {
    const counts = more.byPriority?.[priority];
    if (!counts) continue;
    const sum: PriorityCounts = ((total.byPriority ??= {})[priority] ??= {});
    addCounts(sum, counts);
    if (counts.waiting) sum.waiting = Math.max(sum.waiting ?? 0, counts.waiting);
    if (counts.running) sum.running = Math.max(sum.running ?? 0, counts.running);
  }
  for (const repeat of more.repeats ?? []) {
    const repeats = (total.repeats ??= []);
    const known = repeats.find(({ of }) => of === repeat.of);
    if (known) addCounts(known, repeat);
    else repeats.push({ ...addCounts({}, repeat), of: repeat.of });
  }
  return total;
}
