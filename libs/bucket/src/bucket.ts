import { nextResetEpochUs, periodAt } from './calendar';
import { EXACT_BELOW, quotient, remainder } from './exact';
import type { Limit } from './limit';

/**
 * A bucket is `BUCKET_CELLS` whole numbers from index `at` of an array, so that a million of them
 * can share one Float64Array. It records what is spent, not what is left: full is 0 under any limit.
 */
export type Cells = Float64Array | number[];
export const BUCKET_CELLS = 3;

/** Tokens missing. Above the capacity, the excess is debt. */
export const SPENT = 0;
/** A rate: progress to the next token, in 1/periodUs of a token. A quota: its reset, in epoch µs. */
export const CARRY = 1;
/** The time up to which refill is counted. It never moves back. */
export const SETTLED_AT = 2;

/** `take`'s answer when there are too few tokens. */
export const REFUSED = -1;

export function newBucket(limit: Limit, nowUs: number): number[] {
  return [0, emptyCarry(limit, nowUs), nowUs];
}

/** Starts a bucket in place, or refills one at an operator's word. */
export function fill(cells: Cells, at: number, limit: Limit, nowUs: number): void {
  cells[at + SPENT] = 0;
  cells[at + CARRY] = emptyCarry(limit, nowUs);
  cells[at + SETTLED_AT] = nowUs;
}

/** With what `settle` returns, all that another process needs to `restore` a copy of the bucket. */
export function carryOf(cells: Cells, at: number): number {
  return cells[at + CARRY]!;
}

export function restore(
  cells: Cells,
  at: number,
  spent: number,
  carry: number,
  atUs: number,
): void {
  cells[at + SPENT] = spent;
  cells[at + CARRY] = carry;
  cells[at + SETTLED_AT] = atUs;
}

export function emptyCarry(limit: Limit, nowUs: number): number {
  if (limit.resets === null) return 0;
  return nextResetEpochUs(limit, nowUs + limit.calendar.epochOffsetUs);
}

/** Counts the refill up to `nowUs` and returns what is still spent. Every operation starts here. */
export function settle(cells: Cells, at: number, limit: Limit, nowUs: number): number {
  const spent = cells[at + SPENT]!;
  const elapsedUs = nowUs - cells[at + SETTLED_AT]!;
  if (elapsedUs <= 0) return spent;
  cells[at + SETTLED_AT] = nowUs;
  if (limit.resets !== null) return settleQuota(cells, at, limit, nowUs);

  // The two usual outcomes, full again and no whole token yet, need no division.
  const progress = elapsedUs * limit.tokens + cells[at + CARRY]!;
  if (progress >= spent * limit.periodUs && progress < EXACT_BELOW) {
    cells[at + CARRY] = 0;
    return (cells[at + SPENT] = 0);
  }
  if (progress < limit.periodUs) {
    cells[at + CARRY] = progress;
    return spent;
  }
  return accrue(cells, at, limit, elapsedUs);
}

function accrue(cells: Cells, at: number, limit: Limit, elapsedUs: number): number {
  const carry = cells[at + CARRY]!;
  const left = cells[at + SPENT]! - quotient(elapsedUs, limit.tokens, carry, limit.periodUs);
  cells[at + CARRY] = left > 0 ? remainder(elapsedUs, limit.tokens, carry, limit.periodUs) : 0;
  return (cells[at + SPENT] = left > 0 ? left : 0);
}

function settleQuota(cells: Cells, at: number, limit: Limit, nowUs: number): number {
  if (nowUs + limit.calendar.epochOffsetUs >= cells[at + CARRY]!) fill(cells, at, limit, nowUs);
  return cells[at + SPENT]!;
}

/** Whole tokens in the bucket; negative in debt. */
export function balance(cells: Cells, at: number, limit: Limit, nowUs: number): number {
  return limit.capacity - settle(cells, at, limit, nowUs);
}

/** Charges `cost` and returns the tokens left, or charges nothing and returns `REFUSED`. */
export function take(cells: Cells, at: number, limit: Limit, cost: number, nowUs: number): number {
  const spent = settle(cells, at, limit, nowUs) + cost;
  if (spent > limit.capacity) return REFUSED;
  cells[at + SPENT] = spent;
  return limit.capacity - spent;
}

/** Charges whether or not the tokens are there; what is missing becomes debt. */
export function charge(cells: Cells, at: number, limit: Limit, cost: number, nowUs: number): void {
  cells[at + SPENT] = Math.min(settle(cells, at, limit, nowUs) + cost, EXACT_BELOW);
}

/** Gives tokens back, never past the capacity. Callers drop a refund from before a quota's reset. */
export function refund(
  cells: Cells,
  at: number,
  limit: Limit,
  tokens: number,
  nowUs: number,
): void {
  const spent = settle(cells, at, limit, nowUs) - tokens;
  if (spent > 0) cells[at + SPENT] = spent;
  else fill(cells, at, limit, cells[at + SETTLED_AT]!);
}

/**
 * The first microsecond, no earlier than the last settling, at which the balance reaches `tokens`;
 * Infinity if it never does. `tokens` may pass the capacity: that asks when a queue of calls,
 * each served as soon as it can be, will have had that many between them.
 */
export function readyAtUs(cells: Cells, at: number, limit: Limit, tokens: number): number {
  const missing = cells[at + SPENT]! + tokens - limit.capacity;
  if (missing <= 0) return cells[at + SETTLED_AT]!;
  if (limit.resets !== null) return quotaReadyAtUs(cells, at, limit, tokens);
  if (limit.tokens === 0) return Infinity;
  const roundUp = limit.tokens - 1 - cells[at + CARRY]!;
  return cells[at + SETTLED_AT]! + quotient(missing, limit.periodUs, roundUp, limit.tokens);
}

/** Beyond this many windows a queue's end is past every deadline, and need not be found. */
const MAX_WINDOWS_AHEAD = 1000;

function quotaReadyAtUs(cells: Cells, at: number, limit: Limit, tokens: number): number {
  const left = Math.max(0, limit.capacity - cells[at + SPENT]!);
  const windows = Math.ceil((tokens - left) / limit.capacity);
  if (!(windows <= MAX_WINDOWS_AHEAD)) return Infinity;
  let resetUs = cells[at + CARRY]!;
  for (let window = 1; window < windows; window++) {
    resetUs = nextResetEpochUs(limit, resetUs);
  }
  return resetUs - limit.calendar.epochOffsetUs;
}

/** When the bucket will be full again if left alone. */
export function fullAtUs(cells: Cells, at: number, limit: Limit): number {
  return readyAtUs(cells, at, limit, limit.capacity);
}

/** Whole tokens that the rate yields in a span. A quota yields none. */
export function accruedIn(limit: Limit, spanUs: number): number {
  return quotient(spanUs, limit.tokens, 0, limit.periodUs);
}

/** How long the rate takes to yield `tokens`; Infinity for a quota or a limit with no refill. */
export function accrualTimeUs(limit: Limit, tokens: number): number {
  if (limit.tokens === 0) return Infinity;
  return quotient(tokens, limit.periodUs, limit.tokens - 1, limit.tokens);
}

/** The span in which a limit gives one capacity: the time to refill, or the quota's window at `epochUs`. */
export function windowUs(limit: Limit, epochUs: number): number {
  if (limit.resets === null) return accrualTimeUs(limit, limit.capacity);
  const { startMs, endMs } = periodAt(limit, Math.floor(epochUs / 1000));
  return (endMs - startMs) * 1000;
}
