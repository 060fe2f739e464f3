import type { Calendar, Resets, Schedule } from './calendar';

/** A limit as people state it. `refill` and `perMs` are ignored when `resets` is set. */
export interface LimitTerms extends Schedule {
  readonly capacity: number;
  readonly refill: number;
  readonly perMs: number;
  readonly resets?: Resets | undefined;
}

/** A limit ready for arithmetic: `tokens` accrue each `periodUs`, in lowest terms. Plain JSON. */
export interface Limit extends Schedule {
  readonly capacity: number;
  readonly tokens: number;
  readonly periodUs: number;
  readonly resets: Resets | null;
  readonly calendar: Calendar;
}

const EPOCH_CLOCK: Calendar = { epochOffsetUs: 0 };

/** The arithmetic counts whole microseconds, which a double holds exactly for 285 years. */
export function toMicroseconds(ms: number): number {
  return Math.round(ms * 1000);
}

/** A wait as callers are told it: never a millisecond early, and `null` for never. */
export function toRetryAfterMs(waitUs: number): number | null {
  return waitUs === Infinity ? null : Math.max(0, Math.ceil(waitUs / 1000));
}

/** `calendar` is needed only by quotas whose clock does not count from the Unix epoch. */
export function compileLimit(terms: LimitTerms, calendar: Calendar = EPOCH_CLOCK): Limit {
  const resets = terms.resets ?? null;
  const refill = resets === null ? terms.refill : 0;
  const perUs = refill === 0 ? 1 : toMicroseconds(terms.perMs);
  const divisor = greatestCommonDivisor(refill, perUs);
  return {
    capacity: terms.capacity,
    tokens: refill / divisor,
    periodUs: perUs / divisor,
    resets,
    // Left out where they make no difference, so that limits which behave alike are the same.
    timeZone: resets === null || terms.timeZone === 'UTC' ? undefined : terms.timeZone,
    billingAnchor: resets === 'month' ? terms.billingAnchor : undefined,
    calendar,
  };
}

export function sameLimit(a: Limit, b: Limit): boolean {
  return (
    a === b ||
    (a.capacity === b.capacity &&
      a.tokens === b.tokens &&
      a.periodUs === b.periodUs &&
      sameSchedule(a, b))
  );
}

export function sameSchedule(a: Limit, b: Limit): boolean {
  return a.resets === b.resets && a.timeZone === b.timeZone && a.billingAnchor === b.billingAnchor;
}

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b);
}
