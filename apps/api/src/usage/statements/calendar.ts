import { periodAt, startOfDayMs } from '@spillway/bucket';
import { STATEMENT_DAYS } from '@spillway/contracts';
import { getOrAdd } from '../maps';
import { DAY } from '../storage/layout';

// A statement's days are those of its policy's time zone, written as "2030-01-31".

export interface Seconds {
  from: number;
  to: number;
}

const formats = new Map<string, Intl.DateTimeFormat>();

export function dayAt(epochMs: number, timeZone = 'UTC'): string {
  // Canada writes dates as ISO 8601 does.
  return getOrAdd(formats, timeZone, () => new Intl.DateTimeFormat('en-CA', { timeZone })).format(
    epochMs,
  );
}

export function addDays(day: string, days: number): string {
  return dayAt(Date.parse(day) + days * DAY * 1000);
}

export function lastDayOf(month: string): string {
  return addDays(`${addDays(`${month}-28`, 4).slice(0, 7)}-01`, -1);
}

/** Statements are kept in whole months, back to the one that holds the oldest day promised. */
export function firstDayKept(): string {
  return `${addDays(dayAt(Date.now()), -STATEMENT_DAYS - 1).slice(0, 7)}-01`;
}

/** Usage is dated in whole seconds, so a period begins with its first whole one. */
function inSeconds({ startMs, endMs }: { startMs: number; endMs: number }): Seconds {
  return { from: Math.ceil(startMs / 1000), to: Math.ceil(endMs / 1000) };
}

export function dayAround(second: number, timeZone: string | undefined): Seconds {
  return inSeconds(periodAt({ resets: 'day', timeZone }, second * 1000));
}

export function billingPeriodAround(
  second: number,
  timeZone: string | undefined,
  billingAnchor: string | undefined,
): Seconds {
  return inSeconds(periodAt({ resets: 'month', timeZone, billingAnchor }, second * 1000));
}

export function secondsOfDays(first: string, last: string, timeZone: string | undefined): Seconds {
  const [startMs, endMs] = [first, addDays(last, 1)].map((day) => startOfDayMs(day, timeZone));
  return inSeconds({ startMs: startMs!, endMs: endMs! });
}
