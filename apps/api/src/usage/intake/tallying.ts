import {
  DELAYED,
  MAX_NAME_LENGTH,
  MAX_REFUSERS_PER_ROW,
  PRIORITIES,
  SHADOWED,
  type AppliedLimit,
  type KeyUsage,
  type PastLimit,
  type Policy,
  type UsageCounts,
  type UsageFrame,
} from '@spillway/contracts';
import type { CatalogState } from '../../policies';
import { earlinessOf, latenessOf } from '../storage/call-times';
import { nameOfNote, type Note } from '../storage/notes';
import * as t from '../storage/tally';

// From what a report says to the columns and notes of a tally.

/** A later release's names are taken as they come, up to a length. */
const clipped = (name: string): string => name.slice(0, MAX_NAME_LENGTH);

function note(tally: t.Tally, what: Note, count = 0): void {
  if (count > 0) t.addNote(tally, nameOfNote(what), count);
}

export function tallyCounts(tally: t.Tally, counts: UsageCounts): t.Tally {
  const { rejected, notForTokens, settledTokens } = counts;
  tally[t.ADMITTED]! += counts.admitted ?? 0;
  tally[t.ADMITTED_TOKENS]! += counts.admittedTokens ?? 0;
  tally[t.REJECTED_TOKENS]! += counts.rejectedTokens ?? 0;
  tally[t.REJECTED_ELSEWHERE]! += counts.rejectedElsewhere ?? 0;
  tally[t.ELSEWHERE_TOKENS]! += counts.rejectedElsewhereTokens ?? 0;
  tally[t.SHADOW_REJECTED]! += counts.shadowRejected ?? 0;
  tally[t.WAITED]! += counts.waited ?? 0;
  tally[t.WAITED_US]! += Math.round((counts.waitedMs ?? 0) * 1000);
  addHistogram(tally, t.WAITS, counts.waits);
  for (const reason in rejected) {
    const column = t.rejectedColumn(reason);
    tally[column]! += rejected[reason]!;
    if (column === t.REJECTED_OTHERWISE)
      note(tally, { kind: 'reason', reason: clipped(reason) }, rejected[reason]);
  }
  for (const name in notForTokens) {
    const [reason = '', because = ''] = clipped(name).split(' ');
    tally[t.NOT_FOR_TOKENS]! += notForTokens[name]!;
    note(tally, { kind: 'because', reason, because }, notForTokens[name]);
  }
  if (settledTokens)
    tally[settledTokens > 0 ? t.CHARGED_TOKENS : t.REFUNDED_TOKENS]! += Math.abs(settledTokens);
  return tally;
}

export function addKeyUsage(tally: t.Tally, usage: KeyUsage): void {
  const { capacity, lowest } = usage;
  tallyCounts(tally, usage);
  tally[t.REPORTERS]!++;
  t.addValue(tally, t.CAPACITY, capacity);
  if (capacity > 0)
    t.addValue(tally, t.PEAK_USED, Math.round((1 - lowest / capacity) * t.FULLY_USED));
}

export function noteForReplays(tally: t.Tally, usage: KeyUsage, phaseMs: number): void {
  const { firstMs, lastMs = firstMs, admittedTokens = 0, rejectedTokens = 0 } = usage;
  if (firstMs !== undefined) {
    tally[t.EARLINESS] = earlinessOf(phaseMs + firstMs);
    tally[t.LATENESS] = latenessOf(phaseMs + Math.max(firstMs, lastMs!));
  }
  const squared =
    usage.squaredTokens ??
    admittedTokens ** 2 / (usage.admitted || 1) + rejectedTokens ** 2 / (t.refusedOf(tally) || 1);
  tally[t.SQUARED_EXCESS] = Math.max(0, Math.round(squared) - admittedTokens - rejectedTokens);
}

/** For a key: which limit did what to its calls. */
export function noteCauses(
  tally: t.Tally,
  usage: KeyUsage,
  policy: Policy | undefined,
  catalog: CatalogState,
): void {
  if (usage.refusers) noteRefusers(tally, usage, catalog);
  if (!usage.limit) return;
  const limit = pastLimitOf(usage.limit, policy);
  note(tally, { kind: 'limit', reason: DELAYED, limit }, usage.waited);
  note(tally, { kind: 'limit', reason: SHADOWED, limit }, usage.shadowRejected);
  for (const reason in usage.rejected) {
    note(tally, { kind: 'limit', reason: clipped(reason), limit }, usage.rejected[reason]);
  }
}

/** With a catalog, the notes name the refusing keys too. */
export function noteRefusers(tally: t.Tally, usage: KeyUsage, catalog?: CatalogState): void {
  for (const { policy, key, reason, calls } of usage.refusers!.slice(0, MAX_REFUSERS_PER_ROW)) {
    const stored = catalog?.get(policy) && catalog.storedKey(policy, key);
    note(tally, { kind: 'refuser', reason: clipped(reason), policy, key: stored }, calls);
  }
}

function pastLimitOf(applied: AppliedLimit, policy: Policy | undefined): PastLimit {
  const { capacity, refill, perMs, resets, maxConcurrent, plan, override } = applied;
  return {
    capacity,
    refill,
    // Words for a period need whole milliseconds.
    perMs: Math.max(1, Math.round(perMs)),
    resets: resets && clipped(resets),
    maxConcurrent,
    source: override ? 'override' : plan === undefined ? 'policy' : 'plan',
    plan,
    prefix: override?.match === 'prefix' && !policy?.secretKeys ? override.key : undefined,
    expiresAt: override?.expiresAt && clipped(override.expiresAt),
  };
}

export function tallyPolicyCounts(tally: t.Tally, frame: UsageFrame, catalog: CatalogState): void {
  tally[t.REMOTE_DECISIONS]! += frame.remoteDecisions ?? 0;
  tally[t.OUTAGE_DECISIONS]! += frame.outageDecisions ?? 0;
  tally[t.RECALLS]! += frame.recalls ?? 0;
  tally[t.EVICTED_KEYS]! += frame.evictedKeys ?? 0;
  addHistogram(tally, t.ROUND_TRIPS, frame.roundTrips);
  for (const reason in frame.askReasons) {
    note(tally, { kind: 'asked', reason: clipped(reason) }, frame.askReasons[reason]);
  }
  for (const priority of PRIORITIES) {
    const counts = frame.byPriority?.[priority];
    if (!counts) continue;
    const { waited, waitedMs = 0, waiting, running, waits = [] } = counts;
    const sums = { waited, waitedUs: Math.round(waitedMs * 1000), waiting, running };
    for (const figure of ['waited', 'waitedUs', 'waiting', 'running'] as const) {
      note(tally, { kind: 'priority', priority, figure }, sums[figure]);
    }
    waits.forEach((count, figure) => note(tally, { kind: 'priority', priority, figure }, count));
  }
  for (const { of: policy, ...counts } of frame.repeats ?? []) {
    // Repeats are never left out of a stored tally, so only real policies may have them.
    if (!catalog.get(policy)) continue;
    tallyCounts(t.newTally(), counts).forEach((count, column) =>
      note(tally, { kind: 'repeat', policy, column }, count),
    );
  }
}

function addHistogram(tally: t.Tally, firstColumn: number, counts: number[] | undefined): void {
  for (let bucket = 0; counts && bucket < counts.length; bucket++)
    tally[firstColumn + bucket]! += counts[bucket]!;
}
