/**
 * Whole numbers about some calls, by column. Column numbers are stored, so none may ever move: a
 * new one goes at the end. What has no fixed place is counted by name, in `notes` (see notes.ts),
 * which only a tally from `newNotedTally` collects.
 */
export type Tally = number[] & { notes?: Map<string, number> };

// These four keep the largest value added.
/** Millionths of its capacity that a bucket was missing. */
export const PEAK_USED = 0;
export const CAPACITY = 1;
/** Seconds since 1970. Like the exhausted seconds and minutes, they are found by summing seconds. */
export const LAST_SEEN = 2;
export const LAST_EXHAUSTED = 3;

// The rest are sums.
export const ADMITTED = 4;
export const ADMITTED_TOKENS = 5;
export const REJECTED_TOKENS = 6;
export const CHARGED_TOKENS = 7;
export const REFUNDED_TOKENS = 8;
export const WAITED = 9;
export const WAITED_US = 10;
export const SHADOW_REJECTED = 11;
export const EXHAUSTED_SECONDS = 12;
export const EXHAUSTED_MINUTES = 13;
/** In one second of one key: how many instances reported it. */
export const REPORTERS = 14;
export const REMOTE_DECISIONS = 15;
export const OUTAGE_DECISIONS = 16;
export const RECALLS = 17;
export const EVICTED_KEYS = 18;
const FIRST_REASON = 19;
export const REASON_COLUMNS = new Map([
  ['exhausted', 19],
  ['too-costly', 20],
  ['blocked', 21],
  ['queue-full', 22],
  ['deadline', 23],
  ['concurrency', 24],
  ['outage', 25],
]);
/** Each starts a histogram: by `WAIT_BOUNDS_MS`, and by `ROUND_TRIP_BOUNDS_MS`. */
export const WAITS = 26;
export const ROUND_TRIPS = 54;

// Only for replays, and so only in single seconds of keys.
/** Each call's cost times itself, less the cost: 0 for calls of one token. */
export const SQUARED_EXCESS = 65;
/** These two keep the largest value added. call-times.ts explains them. */
export const EARLINESS = 66;
export const LATENESS = 67;

// Since format 2.
/** Calls rejected for a reason that has no column. A note has its name. */
export const REJECTED_OTHERWISE = 68;
/** Calls that another of their limits refused. */
export const REJECTED_ELSEWHERE = 69;
export const ELSEWHERE_TOKENS = 70;
/** In keys: how much of their calls is in the statements. statement-entries.ts explains these. */
export const STATED_ADMITTED = 71;
export const STATED_TOKENS = 72;
export const STATED_REFUNDS = 73;
export const STATED_REJECTED = 74;
/** Of the calls that `exhaustedOf` would count: those held up by something else. Notes say what. */
export const NOT_FOR_TOKENS = 75;
export const COLUMNS = 76;

export const FULLY_USED = 1e6;

export function rejectedColumn(reason: string): number {
  return REASON_COLUMNS.get(reason) ?? REJECTED_OTHERWISE;
}

const EMPTY: Tally = Array.from({ length: COLUMNS }, () => 0);
const NO_TOKENS = rejectedColumn('exhausted');
const QUEUE_FULL = rejectedColumn('queue-full');
const DEADLINE = rejectedColumn('deadline');

export function newTally(): Tally {
  return EMPTY.slice();
}

export function newNotedTally(): Tally {
  const tally = newTally();
  tally.notes = new Map();
  return tally;
}

export function clearTally(tally: Tally): Tally {
  for (let column = 0; column < COLUMNS; column++) tally[column] = 0;
  if (tally.notes?.size) tally.notes.clear();
  return tally;
}

export function addValue(tally: Tally, column: number, value: number): void {
  if (column >= ADMITTED && column !== EARLINESS && column !== LATENESS) tally[column]! += value;
  else if (value > tally[column]!) tally[column] = value;
}

export function addNote({ notes }: Tally, name: string, count: number): void {
  if (count > 0) notes?.set(name, (notes.get(name) ?? 0) + count);
}

export function addTally(total: Tally, more: Tally): Tally {
  for (let column = 0; column < COLUMNS; column++) {
    if (more[column] !== 0) addValue(total, column, more[column]!);
  }
  if (total.notes && more.notes?.size) {
    for (const [name, count] of more.notes) addNote(total, name, count);
  }
  return total;
}

export function waitsOf(tally: Tally): number[] {
  return tally.slice(WAITS, ROUND_TRIPS);
}

export function roundTripsOf(tally: Tally): number[] {
  return tally.slice(ROUND_TRIPS, SQUARED_EXCESS);
}

/** Calls that this limit itself refused. */
export function refusedOf(tally: Tally): number {
  let refused = tally[REJECTED_OTHERWISE]!;
  for (let column = FIRST_REASON; column < WAITS; column++) refused += tally[column]!;
  return refused;
}

/** Calls that this limit admitted or refused. */
export function decisionsOf(tally: Tally): number {
  return tally[ADMITTED]! + refusedOf(tally);
}

/** As callers saw it: refused by this limit, or by another. */
export function rejectedOf(tally: Tally): number {
  return refusedOf(tally) + tally[REJECTED_ELSEWHERE]!;
}

export function callsOf(tally: Tally): number {
  return tally[ADMITTED]! + rejectedOf(tally);
}

/** Calls that found too few tokens. */
export function exhaustedOf(tally: Tally): number {
  const heldUp = tally[QUEUE_FULL]! + tally[DEADLINE]! + tally[WAITED]! + tally[SHADOW_REJECTED]!;
  return tally[NO_TOKENS]! + Math.max(0, heldUp - tally[NOT_FOR_TOKENS]!);
}

/** Calls that were not simply let through. */
export function limitedOf(tally: Tally): number {
  return rejectedOf(tally) + tally[WAITED]! + tally[SHADOW_REJECTED]!;
}

/** What admitted calls cost in the end. A refund for an earlier time can make it negative. */
export function settledTokensOf(tally: Tally): number {
  return tally[ADMITTED_TOKENS]! + tally[CHARGED_TOKENS]! - tally[REFUNDED_TOKENS]!;
}

/** Whether some call cost other than one token. */
export function hasCosts(tally: Tally): boolean {
  const settled = tally[CHARGED_TOKENS]! > 0;
  return settled || tally[ADMITTED_TOKENS]! + tally[REJECTED_TOKENS]! !== decisionsOf(tally);
}

/** How much a key matters when not all can be kept: limited, then overridden, then busy. */
export function weightOf(limitedCalls: number, admittedCalls: number): number {
  return limitedCalls * OVERRIDDEN_WEIGHT * 16 + admittedCalls;
}
export const OVERRIDDEN_WEIGHT = 2 ** 26;
