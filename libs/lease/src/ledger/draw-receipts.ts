// Makes a report of allowance spending count once, however often it is sent.
import { accrualTimeUs } from '@spillway/bucket';
import { ALLOWANCE_LAPSE_US, SAFETY } from '../safety';
import type { AskContext, LedgerEntry } from './entry';

/** The last batch in which an instance reported allowance spending on a key, and when. */
export type DrawReceipt = readonly [holder: string, seq: number, atUs: number];

/** Takes a receipt for this report. False if it has one already. */
export function takeReceipt(entry: LedgerEntry, drawn: number, context: AskContext): boolean {
  const { holder, seq, nowUs } = context;
  const receipts = entry.drawReceipts ?? [];
  if (receipts.some((receipt) => receipt[0] === holder && receipt[1] >= seq)) return false;
  const oldestUs = nowUs - SAFETY.receiptLifetimeUs;
  const others = receipts.filter((receipt) => receipt[0] !== holder && receipt[2] > oldestUs);
  if (others.length >= SAFETY.maxReceipts) others.shift();
  entry.drawReceipts = others.concat([[holder, seq, nowUs]]);
  if (!refillsWhileLingering(entry, drawn)) entry.keepUntilUs = nowUs + ALLOWANCE_LAPSE_US;
  return true;
}

/**
 * For a report that is sent again: whether its receipt may be gone, with age or with an earlier
 * entry. The tokens have then refilled, or were spent by an instance that fell silent.
 */
export function mayHaveLostReceipt(
  entry: LedgerEntry,
  drawn: number,
  spentAtUs: number,
  nowUs: number,
): boolean {
  if (nowUs - spentAtUs >= 0.9 * SAFETY.receiptLifetimeUs) return true;
  const shortestLifeUs = refillsWhileLingering(entry, drawn)
    ? SAFETY.lingerUs
    : Math.max(accrualTimeUs(entry.limit, drawn), SAFETY.allowanceRightUs);
  return entry.bornUs - spentAtUs >= shortestLifeUs;
}

function refillsWhileLingering({ limit }: LedgerEntry, tokens: number): boolean {
  return accrualTimeUs(limit, tokens) <= SAFETY.lingerUs;
}
