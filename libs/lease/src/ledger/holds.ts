import { charge, chargeUnderOldLimit } from '@spillway/bucket';
import { isQuota } from '../quota';
import { SAFETY, atLongest } from '../safety';
import { TUNING } from '../tuning';
import type { AskContext, LedgerEntry } from './entry';
import { drawOnDiscardedRefill } from './discarded-refill';

/** What one instance holds of one key: a lease, or only a receipt for its last ask. */
export interface Hold {
  readonly holder: string;
  /** The last batch that was counted, so that a retry of it is not. */
  seq: number;
  tokens: number;
  askedAtUs: number;
  expiresAtUs: number;
  /** An empty hold stays until then, as proof that its last ask was counted. */
  receiptUntilUs: number;
  /** What that ask's calls were charged of a quota, and in which window. A retry takes it back. */
  charged?: [tokens: number, windowEndsUs: number] | undefined;
  recalledAtUs?: number | undefined;
  remindAtUs?: number;
  /** Granted before the limit changed. */
  outdated?: boolean | undefined;
}

export function findHold(entry: LedgerEntry, holder: string): Hold | undefined {
  return entry.holds?.find((hold) => hold.holder === holder);
}

/** The asker's hold, made if need be, with this ask as the last that was counted. */
export function holdOf(entry: LedgerEntry, { holder, seq, nowUs }: AskContext): Hold {
  let hold = findHold(entry, holder);
  if (!hold) {
    hold = { holder, seq, tokens: 0, askedAtUs: nowUs, expiresAtUs: 0, receiptUntilUs: 0 };
    const holds = (entry.holds ??= []);
    if (holds.length >= SAFETY.maxReceipts) dropOldestReceipt(holds);
    holds.push(hold);
  } else if (hold.seq !== seq) hold.charged = undefined;
  hold.seq = seq;
  hold.askedAtUs = nowUs;
  if (isQuota(entry.limit)) hold.receiptUntilUs = nowUs + SAFETY.receiptLifetimeUs;
  return hold;
}

function dropOldestReceipt(holds: Hold[]): void {
  const receipts = holds.filter(({ tokens }) => tokens === 0);
  if (receipts.length < SAFETY.maxReceipts) return;
  const oldest = receipts.reduce((a, b) => (b.askedAtUs < a.askedAtUs ? b : a));
  holds.splice(holds.indexOf(oldest), 1);
}

export function extendHold(hold: Hold, lifetimeUs: number, nowUs: number): void {
  const expiresAtUs = nowUs + atLongest(lifetimeUs) + SAFETY.leaseReturnUs;
  hold.expiresAtUs = Math.max(hold.expiresAtUs, expiresAtUs);
}

export function heldTokens(entry: LedgerEntry): number {
  let held = 0;
  if (entry.holds) for (const hold of entry.holds) held += hold.tokens;
  return held;
}

/**
 * Charges what an instance admitted at `atUs` from tokens set aside for it. Dating it back lets the
 * refill since then count. What was set aside under a higher limit makes no debt under this one.
 */
export function chargeSetAside(
  entry: LedgerEntry,
  tokens: number,
  atUs: number,
  isOutdated: boolean | undefined,
): void {
  const { bucket, limit, formerLimit = limit, overflow } = entry;
  entry.total += tokens;
  if (isOutdated) {
    entry.overflow = chargeUnderOldLimit(bucket, 0, formerLimit, limit, tokens, atUs, overflow);
  } else charge(bucket, 0, limit, tokens - drawOnDiscardedRefill(entry, tokens, atUs), atUs);
}

/**
 * Ends the leases whose holders have fallen silent. A rate's counts as spent, since it may have
 * been and will refill. A quota's goes back, and its holder settles the rest if it returns.
 */
export function lapseHolds(entry: LedgerEntry, nowUs: number): void {
  if (!entry.holds) return;
  let kept = 0;
  for (const hold of entry.holds) {
    if (hold.tokens > 0 && nowUs >= hold.expiresAtUs) {
      const grantedUnder = (hold.outdated && entry.formerLimit) || entry.limit;
      if (!isQuota(grantedUnder)) {
        chargeSetAside(entry, hold.tokens, hold.expiresAtUs, hold.outdated);
      }
      hold.tokens = 0;
      hold.recalledAtUs = undefined;
    }
    if (hold.tokens > 0 || nowUs < hold.receiptUntilUs) entry.holds[kept++] = hold;
  }
  if (kept > 0) entry.holds.length = kept;
  else entry.holds = entry.formerLimit = undefined;
}

/** Recalls the leases, and returns whom to tell. */
export function recallHolds(entry: LedgerEntry, nowUs: number, except?: string): string[] {
  const holders: string[] = [];
  for (const hold of entry.holds ?? []) {
    if (hold.tokens === 0 || hold.holder === except) continue;
    if (hold.recalledAtUs !== undefined && nowUs < hold.remindAtUs!) continue;
    hold.recalledAtUs ??= nowUs;
    hold.remindAtUs = nowUs + TUNING.recallAgainUs;
    holders.push(hold.holder);
  }
  return holders;
}

/** Whether some lease was recalled after `sinceUs`, and is still out. */
export function awaitsRecall(entry: LedgerEntry, sinceUs: number): boolean {
  return (entry.holds ?? []).some(
    ({ tokens, recalledAtUs = -Infinity }) => tokens > 0 && recalledAtUs > sinceUs,
  );
}
