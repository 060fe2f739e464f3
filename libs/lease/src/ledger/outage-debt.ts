import { accruedIn, charge, settle } from '@spillway/bucket';
import type { LedgerEntry } from './entry';

/** One outage of one key, shared by all instances that report on it, so its refill is netted once. */
export interface OutageDebt {
  sinceUs: number;
  reportedAtUs: number;
  /** Added to the entry's `total`, gives what was missing at the start plus all spent since. */
  readonly baseline: number;
  charged: number;
}

/**
 * Charges what one bucket would still be missing had it seen the outage's spending: refill that
 * spilled over a full bucket pays first, and one outage charges at most one capacity.
 */
export function chargeOutage(
  entry: LedgerEntry,
  tokens: number,
  outageUs: number,
  nowUs: number,
): void {
  const { bucket, limit } = entry;
  const sinceUs = nowUs - outageUs;
  if (!entry.outage || entry.outage.reportedAtUs <= sinceUs) {
    const baseline = settle(bucket, 0, limit, sinceUs) - entry.total;
    entry.outage = { sinceUs, reportedAtUs: nowUs, baseline, charged: 0 };
  }
  const account = entry.outage;
  account.sinceUs = Math.min(account.sinceUs, sinceUs);
  account.reportedAtUs = nowUs;
  entry.total += tokens;

  const refilled = accruedIn(limit, Math.max(0, nowUs - account.sinceUs));
  const uncounted = account.baseline + entry.total - refilled - settle(bucket, 0, limit, nowUs);
  const debt = Math.max(0, Math.min(uncounted, tokens, limit.capacity - account.charged));
  account.charged += debt;
  charge(bucket, 0, limit, debt, nowUs);
}
