import { CARRY, SPENT, charge, settle, type Limit } from '@spillway/bucket';
import type { LedgerEntry } from '@spillway/lease';
import type { StampedEntry } from '../stamped-entry';

/**
 * What a key spent in a window that its policy has left, as when `resets` goes from `month` to
 * `day`. It counts again if the policy returns to that window before it ends.
 */
export interface FormerQuota {
  /** Null for tokens that never refill. */
  readonly resets: Limit['resets'];
  /** In epoch µs. */
  readonly endsAtUs: number;
  spent: number;
}

/** JSON has no Infinity. */
const NEVER_US = Number.MAX_SAFE_INTEGER;

/** Has `stamped` remember what `entry` has spent, if that is under a quota. */
export function rememberQuota(stamped: StampedEntry, entry: LedgerEntry): void {
  const { limit, bucket } = entry;
  if (limit.tokens > 0) return;
  const endsAtUs = limit.resets === null ? NEVER_US : bucket[CARRY]!;
  remember(stamped, { resets: limit.resets, endsAtUs, spent: spentOf(entry) });
}

export function remember(stamped: StampedEntry, quota: FormerQuota): void {
  if (quota.spent === 0) return;
  const quotas = (stamped.formerQuotas ??= []);
  const same = quotas.find(
    ({ resets, endsAtUs }) => resets === quota.resets && endsAtUs === quota.endsAtUs,
  );
  if (same) same.spent = Math.max(same.spent, quota.spent);
  else quotas.push(quota);
}

/** Charges what the entry lacks of a former quota that is in force again, and drops those that have ended. */
export function resumeQuotas(stamped: StampedEntry, nowUs: number): void {
  const { entry } = stamped;
  const { limit, bucket } = entry;
  settle(bucket, 0, limit, nowUs);
  const dormant = stamped.formerQuotas!.filter(({ resets, endsAtUs, spent }) => {
    if (endsAtUs <= nowUs + limit.calendar.epochOffsetUs) return false;
    if (limit.tokens > 0 || limit.resets !== resets) return true;
    charge(bucket, 0, limit, Math.max(0, spent - spentOf(entry)), nowUs);
    return false;
  });
  stamped.formerQuotas = dormant.length > 0 ? dormant : undefined;
}

/** What an ask has just spent or refunded counts in the former quotas too. */
export function countInFormerQuotas(stamped: StampedEntry, spentBefore: number): void {
  const change = spentOf(stamped.entry) - spentBefore;
  for (const quota of stamped.formerQuotas!) quota.spent = Math.max(0, quota.spent + change);
}

/** With what a lowered limit has no room for. */
export function spentOf({ bucket, overflow }: LedgerEntry): number {
  return bucket[SPENT]! + (overflow?.tokens ?? 0);
}
