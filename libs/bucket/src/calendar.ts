import { DAY_MS, toEpochMs, toWallMs } from './time-zone';

export type Resets = 'minute' | 'hour' | 'day' | 'week' | 'month';

/** Ties a monotonic clock to UTC. Limits share one, so that correcting it corrects them all. */
export interface Calendar {
  /** Microseconds since the Unix epoch, less the monotonic clock's reading. */
  epochOffsetUs: number;
}

/** When a quota resets. */
export interface Schedule {
  /** Unset, it never does. */
  readonly resets?: Resets | null | undefined;
  /** An IANA name. Unset is UTC. */
  readonly timeZone?: string | undefined;
  /** An instant in ISO 8601. Months start on its day and at its time, as the zone's clocks show them. */
  readonly billingAnchor?: string | undefined;
}

/** From one reset up to, but not including, the next. */
export interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const FIRST_MONDAY_MS = 4 * DAY_MS;
const FOR_EVER: Period = { startMs: -Infinity, endMs: Infinity };

/** The period that holds `epochMs`. */
export function periodAt(schedule: Schedule, epochMs: number): Period {
  const { resets, timeZone } = schedule;
  switch (resets) {
    case 'minute':
      return stepAt(0, MINUTE_MS, epochMs);
    case 'hour': {
      // Counted from midnight, an hour that clocks show twice is two periods.
      const day = daysAt(0, DAY_MS, timeZone, epochMs);
      const { startMs, endMs } = stepAt(day.startMs, HOUR_MS, epochMs);
      return { startMs, endMs: Math.min(endMs, day.endMs) };
    }
    case 'day':
      return daysAt(0, DAY_MS, timeZone, epochMs);
    case 'week':
      return daysAt(FIRST_MONDAY_MS, 7 * DAY_MS, timeZone, epochMs);
    case 'month':
      return monthAt(schedule, epochMs);
    default:
      return FOR_EVER;
  }
}

/** The first reset after `epochUs`. */
export function nextResetEpochUs(schedule: Schedule, epochUs: number): number {
  return periodAt(schedule, Math.floor(epochUs / 1000)).endMs * 1000;
}

/** The first instant of a day such as "2027-01-31". */
export function startOfDayMs(day: string, timeZone?: string): number {
  return toEpochMs(Date.parse(day), timeZone);
}

function stepAt(originMs: number, lengthMs: number, epochMs: number): Period {
  const startMs = originMs + Math.floor((epochMs - originMs) / lengthMs) * lengthMs;
  return { startMs, endMs: startMs + lengthMs };
}

function daysAt(
  originMs: number,
  lengthMs: number,
  timeZone: string | undefined,
  epochMs: number,
): Period {
  if (timeZone === undefined) return stepAt(originMs, lengthMs, epochMs);
  const guess = Math.floor((toWallMs(epochMs, timeZone) - originMs) / lengthMs);
  return periodNear(guess, (n) => toEpochMs(originMs + n * lengthMs, timeZone), epochMs);
}

function monthAt({ timeZone, billingAnchor }: Schedule, epochMs: number): Period {
  const anchorMs = billingAnchor === undefined ? 0 : toWallMs(Date.parse(billingAnchor), timeZone);
  const day = new Date(anchorMs).getUTCDate();
  const timeMs = anchorMs - stepAt(0, DAY_MS, anchorMs).startMs;
  const now = new Date(toWallMs(epochMs, timeZone));
  const year = now.getUTCFullYear();
  // Day 0 of a month is the last day of the one before.
  const startOf = (month: number): number =>
    toEpochMs(
      Math.min(Date.UTC(year, month, day), Date.UTC(year, month + 1, 0)) + timeMs,
      timeZone,
    );
  return periodNear(now.getUTCMonth(), startOf, epochMs);
}

/** Of the periods that `startOf` numbers, the one that holds `epochMs`, searching from number `n`. */
function periodNear(n: number, startOf: (n: number) => number, epochMs: number): Period {
  let startMs = startOf(n);
  let endMs = startOf(n + 1);
  while (startMs > epochMs) [startMs, endMs] = [startOf(--n), startMs];
  while (endMs <= epochMs) [startMs, endMs] = [endMs, startOf(++n + 1)];
  return { startMs, endMs };
}
