// The first half of an ask: what the instance has already done.
import { carryOf, charge, refundWithOverflow, settle } from '@spillway/bucket';
import { allowanceOf, type Ask } from '@spillway/contracts';
import { isQuota } from '../quota';
import { SAFETY } from '../safety';
import { afterSettling } from '../turns';
import { mayHaveLostReceipt, takeReceipt } from './draw-receipts';
import type { AskContext, LedgerEntry } from './entry';
import { chargeSetAside, findHold, holdOf, lapseHolds, type Hold } from './holds';
import { chargeOutage } from './outage-debt';
import { noteDiscardedRefill } from './discarded-refill';

/** Applies spending, returned tokens and late costs. `isRetry`: this ask has been counted before. */
export function applyReport(
  entry: LedgerEntry,
  ask: Ask,
  context: AskContext,
  isRetry: boolean,
): void {
  const { limit, nowUs } = context;
  const isOfPastWindow = nowUs + limit.calendar.epochOffsetUs >= (ask.windowEndsUs ?? Infinity);
  const counts = !isRetry && !isOfPastWindow;
  const spentAtUs = nowUs - (ask.spentAgoUs ?? 0);

  // An ask that changes nothing leaves no receipt, so that refusing a quota's call stores nothing.
  const needsReceipt = isQuota(limit) && Boolean(ask.spent || ask.resent);
  if (needsReceipt || findHold(entry, context.holder)?.tokens) {
    const hold = holdOf(entry, context);
    applyLeaseSpending(entry, hold, counts ? (ask.spent ?? 0) : 0, spentAtUs);
    renewHold(entry, hold, ask, nowUs);
  }
  if (counts && ask.drawn) applyAllowanceSpending(entry, ask, spentAtUs, context);
  lapseHolds(entry, nowUs);
  if (entry.holds || context.allowances) noteDiscardedRefill(entry, nowUs);
  if (counts) applyAdjustments(entry, ask, context);
}

function applyLeaseSpending(entry: LedgerEntry, hold: Hold, spent: number, atUs: number): void {
  // What a lapsed lease had spent is charged already for a rate, and still owed for a quota.
  const owed = isQuota(entry.limit) ? spent : Math.min(spent, hold.tokens);
  if (owed > 0) chargeSetAside(entry, owed, atUs, hold.outdated);
  hold.tokens = Math.max(0, hold.tokens - spent);
}

function renewHold(entry: LedgerEntry, hold: Hold, ask: Ask, nowUs: number): void {
  hold.tokens = Math.min(hold.tokens, ask.keep ?? 0);
  if (hold.tokens === 0) hold.recalledAtUs = hold.outdated = undefined;
  if (!hold.charged) return;
  takeBackCalls(entry, hold.charged, nowUs);
  hold.charged = undefined;
}

/** An ask is sent again only if its answer was lost, so the calls that it paid for never heard so. */
function takeBackCalls(
  entry: LedgerEntry,
  [tokens, windowEndsUs]: NonNullable<Hold['charged']>,
  nowUs: number,
): void {
  const { bucket, limit } = entry;
  settle(bucket, 0, limit, nowUs);
  if (carryOf(bucket, 0) !== windowEndsUs) return;
  refund(entry, tokens, nowUs);
  entry.total -= tokens;
}

function refund(entry: LedgerEntry, tokens: number, nowUs: number): void {
  entry.overflow = refundWithOverflow(entry.bucket, 0, entry.limit, tokens, nowUs, entry.overflow);
}

function applyAllowanceSpending(
  entry: LedgerEntry,
  ask: Ask,
  atUs: number,
  context: AskContext,
): void {
  const drawn = ask.drawn!;
  if (ask.resent && mayHaveLostReceipt(entry, drawn, atUs, context.nowUs)) return;
  if (!takeReceipt(entry, drawn, context)) return;
  const isOutdated =
    context.formerCapacity !== undefined || drawn > allowanceOf(entry.limit.capacity, 1);
  chargeSetAside(entry, drawn, atUs, isOutdated);
}

function applyAdjustments(entry: LedgerEntry, ask: Ask, context: AskContext): void {
  if (!ask.outageSpent && !ask.extra && !ask.refund && !ask.settled) return;
  const { bucket, limit } = entry;
  const { nowUs } = context;
  let extra = ask.extra ?? 0;
  // A quota has no refill to set against an outage's spending.
  if (isQuota(limit)) extra += ask.outageSpent ?? 0;
  else if (ask.outageSpent) chargeOutage(entry, ask.outageSpent, ask.outageUs ?? 0, nowUs);
  charge(bucket, 0, limit, extra, nowUs);
  entry.total += extra;
  if (ask.refund) refund(entry, ask.refund, nowUs);
  if (ask.settled && entry.turns) entry.turns = afterSettling(entry.turns, ask.settled);
  holdOf(entry, context).receiptUntilUs = nowUs + SAFETY.receiptLifetimeUs;
}
