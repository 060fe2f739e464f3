/*
 * A row per key and second would be more than the embedded database can write, so recent usage is packed.
 *
 * A report first goes into the journal, which makes it safe. The rollup moves it from there into
 * blocks: one sheet's usage of one policy in one span of time. A block of step 1 lists a minute
 * second by second, and only grows. A block of any other step sums its span, and is rewritten.
 * Every step has all that the journal has not, so a reader adds the journal to whichever blocks fit.
 *
 * Once an hour has ended, the archiver moves its block into ordinary rows of `usage_history`, which
 * has hours, six hours and days. So a reader of those adds the hours that are still packed.
 *
 * A block is cut into pages by the hash of the key, so that one key is cheap to read, and by whether
 * the key was limited (a call rejected, delayed or shadow-rejected), so that those are cheap to list.
 */

/** One sheet for all policies, under `ALL_POLICIES`: its keys are their names. Always exact. */
export const TOTALS = 0;
/** Keys are instance ids, and labels say their service and host. */
export const SOURCES = 1;
/** Labels are the plans that callers named. */
export const KEYS = 2;
export type Sheet = typeof TOTALS | typeof SOURCES | typeof KEYS;

export const ALL_POLICIES = '';
/** Stands for the keys that are not kept. It is always in a page of limited keys. */
export const OTHER_KEY = '';

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86_400;

export const BY_SECOND = 1;
/** In seconds. Each divides the next. */
export const SUMMED_STEPS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY];
export const PACKED_STEPS = SUMMED_STEPS.filter((step) => step <= HOUR);
export const TABLE_STEPS = SUMMED_STEPS.filter((step) => step >= HOUR);

/** Each leaves room for a round window (24 hours, 2 days, a week) to be widened to a whole step. */
const FINE_STEPS_KEPT: Record<number, number> = {
  [BY_SECOND]: 25 * HOUR,
  [MINUTE]: 49 * HOUR,
  [10 * MINUTE]: 8 * DAY,
};

/** For how many seconds blocks of this step are kept, while history reaches that far. */
export function keptFor(step: number): number {
  return FINE_STEPS_KEPT[step] ?? Infinity;
}

/** The first second of history. It is kept in whole days of UTC. */
export function keptFrom(retentionDays: number): number {
  return roundDown(nowSecond() - retentionDays * DAY, DAY);
}

/** Blocks of this step that start before this minute are past their time. */
export function firstMinuteKept(step: number, retentionDays: number): number {
  const byAge = roundDown(nowSecond() - keptFor(step), step);
  return minuteOf(Math.max(byAge, keptFrom(retentionDays)));
}

/** A block's place in time. `minute` is its start, counted from 1970. */
export interface BlockSpan {
  step: number;
  minute: number;
}

export interface BlockId extends BlockSpan {
  sheet: Sheet;
  policy: string;
}

export function endMinuteOf({ step, minute }: BlockSpan): number {
  return minute + Math.ceil(step / MINUTE);
}

export function minuteOf(second: number): number {
  return Math.floor(second / MINUTE);
}

export function roundDown(value: number, unit: number): number {
  return Math.floor(value / unit) * unit;
}

export function nowSecond(): number {
  return Math.floor(Date.now() / 1000);
}
