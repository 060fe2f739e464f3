import { accrualTimeUs, accruedIn, fullAtUs } from '@spillway/bucket';
import type { LedgerEntry } from './entry';

/**
 * The last stretch in which the bucket looked full while tokens were set aside. Its refill was
 * thrown away, but one bucket would have used it on whatever instances had already spent of them.
 */
export interface DiscardedRefill {
  sinceUs: number;
  untilUs: number;
}

/** Call just before the bucket is settled to `nowUs`. */
export function noteDiscardedRefill(entry: LedgerEntry, nowUs: number): void {
  const fullSinceUs = fullAtUs(entry.bucket, 0, entry.limit);
  if (fullSinceUs >= nowUs) return;
  if (entry.spill?.untilUs === fullSinceUs) entry.spill.untilUs = nowUs;
  else entry.spill = { sinceUs: fullSinceUs, untilUs: nowUs };
}

/** How many of `tokens`, spent at `spentAtUs`, the spill pays for. No part of it pays twice. */
export function drawOnDiscardedRefill(
  { spill, limit }: LedgerEntry,
  tokens: number,
  spentAtUs: number,
): number {
  if (!spill) return 0;
  const fromUs = Math.max(spentAtUs, spill.sinceUs);
  const paid = Math.min(tokens, accruedIn(limit, Math.max(0, spill.untilUs - fromUs)));
  if (paid > 0) spill.sinceUs = fromUs + accrualTimeUs(limit, paid);
  return paid;
}
