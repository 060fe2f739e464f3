import {
  BUCKET_CELLS,
  CARRY,
  SETTLED_AT,
  SPENT,
  charge,
  emptyCarry,
  fullAtUs,
  newBucket,
  refund,
  settle,
} from './bucket';
import type { Cells } from './bucket';
import { quotient } from './exact';
import { sameLimit, sameSchedule, type Limit } from './limit';

/**
 * Spending that no longer fitted after a limit was lowered. It is not owed, but a later raise
 * counts it until it would have refilled, so lowering and raising again creates no tokens. Plain JSON.
 */
export interface Overflow {
  readonly tokens: number;
  /** The bucket as it was, left to refill under the limit it had. */
  readonly bucket: number[];
  readonly limit: Limit;
}

/**
 * Moves a bucket from one limit to another at `nowUs`. The caller keeps the returned overflow
 * beside the bucket, at least until `overflowEndsAtUs`, and passes it to the next change.
 */
export function changeLimit(
  cells: Cells,
  at: number,
  from: Limit,
  to: Limit,
  nowUs: number,
  earlier?: Overflow,
): Overflow | undefined {
  if (sameLimit(from, to)) return earlier;
  const visible = settle(cells, at, from, nowUs);
  const changedAtUs = cells[at + SETTLED_AT]!;
  const earlierSpent = earlier ? settle(earlier.bucket, 0, earlier.limit, changedAtUs) : 0;
  const spent = visible + hiddenTokens(earlier, changedAtUs);
  const before = Array.from(cells.slice(at, at + BUCKET_CELLS));
  before[SPENT] = spent;

  // Debt from reservations and late charges was promised to someone, so it stays owed.
  const debt = Math.max(0, visible - from.capacity);
  const kept = Math.min(spent, to.capacity + debt);
  const carriesOver = kept > 0 && kept === spent && from.resets === null && to.resets === null;
  cells[at + SPENT] = kept;
  cells[at + CARRY] = carriesOver
    ? quotient(cells[at + CARRY]!, to.periodUs, 0, from.periodUs)
    : carryAfresh(from, to, spent > 0 ? cells[at + CARRY] : undefined, changedAtUs);

  const tokens = spent - kept;
  if (tokens === 0) return undefined;
  if (earlier && earlierSpent >= tokens) return { ...earlier, tokens };
  return { tokens, bucket: before, limit: from };
}

/** A quota with spending keeps its reset, `dueUs`. A move of its zone or anchor can only put that off. */
function carryAfresh(from: Limit, to: Limit, dueUs: number | undefined, nowUs: number): number {
  if (dueUs === undefined || to.resets === null || to.resets !== from.resets)
    return emptyCarry(to, nowUs);
  return sameSchedule(from, to) ? dueUs : Math.max(dueUs, emptyCarry(to, nowUs));
}

/**
 * Charges spending from before a change of limit that is only known now. As at the change itself,
 * what does not fit is remembered and not owed.
 */
export function chargeUnderOldLimit(
  cells: Cells,
  at: number,
  from: Limit,
  to: Limit,
  cost: number,
  nowUs: number,
  earlier?: Overflow,
): Overflow | undefined {
  const fits = Math.min(cost, Math.max(0, to.capacity - settle(cells, at, to, nowUs)));
  charge(cells, at, to, fits, nowUs);
  if (fits === cost) return earlier;
  const { tokens, bucket, limit } = earlier ?? {
    tokens: 0,
    bucket: newBucket(from, nowUs),
    limit: from,
  };
  charge(bucket, 0, limit, cost, nowUs);
  return { tokens: tokens + cost - fits, bucket, limit };
}

/** Gives tokens back to a bucket and its overflow, so that a lowered limit neither loses a refund nor gains by it. */
export function refundWithOverflow(
  cells: Cells,
  at: number,
  limit: Limit,
  tokens: number,
  nowUs: number,
  overflow: Overflow | undefined,
): Overflow | undefined {
  const hidden = hiddenTokens(overflow, nowUs);
  // A quota has admitted nothing since it overflowed. A rate has, and those calls must get theirs back.
  const isHiddenFirst = limit.tokens === 0 && overflow?.limit.resets === limit.resets;
  const visibleFirst = isHiddenFirst ? 0 : settle(cells, at, limit, nowUs);
  const fromHidden = Math.min(hidden, Math.max(0, tokens - visibleFirst));
  refund(cells, at, limit, tokens - fromHidden, nowUs);
  return hidden > fromHidden ? { ...overflow!, tokens: hidden - fromHidden } : undefined;
}

/** What a raise would count now. */
export function hiddenTokens(overflow: Overflow | undefined, nowUs: number): number {
  if (!overflow) return 0;
  return Math.min(overflow.tokens, settle(overflow.bucket, 0, overflow.limit, nowUs));
}

export function overflowEndsAtUs(overflow: Overflow): number {
  return fullAtUs(overflow.bucket, 0, overflow.limit);
}
