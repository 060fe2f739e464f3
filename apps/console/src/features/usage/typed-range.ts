import type { FieldError } from '@spillway/contracts';

/** As date and time inputs give them, in the browser's time zone. */
export interface TypedRange {
  fromDate: string;
  fromTime: string;
  toDate: string;
  toTime: string;
}

export interface Instants {
  fromMs: number;
  toMs: number;
}

const twoDigits = (value: number): string => String(value).padStart(2, '0');

function typedOf(epochMs: number): [date: string, time: string] {
  const at = new Date(epochMs);
  return [
    `${at.getFullYear()}-${twoDigits(at.getMonth() + 1)}-${twoDigits(at.getDate())}`,
    `${twoDigits(at.getHours())}:${twoDigits(at.getMinutes())}`,
  ];
}

export function typedRangeOf({ fromMs, toMs }: Instants): TypedRange {
  const [fromDate, fromTime] = typedOf(fromMs);
  const [toDate, toTime] = typedOf(Math.ceil(toMs / 60_000) * 60_000);
  return { fromDate, fromTime, toDate, toTime };
}

/** Whole days, counted back from today, which is 0. */
export function daysBack(first: number, last: number, nowMs: number): Instants {
  const startOf = (back: number): number => {
    const day = new Date(nowMs);
    return new Date(day.getFullYear(), day.getMonth(), day.getDate() - back).getTime();
  };
  return { fromMs: startOf(first), toMs: startOf(last - 1) };
}

/** With no time, the range takes in the whole of that day. With no last date, it ends on the first. */
export function instantsOf(typed: TypedRange, nowMs: number): Instants | FieldError {
  const fromMs = Date.parse(`${typed.fromDate}T${typed.fromTime || '00:00'}`);
  const toMs = Date.parse(`${typed.toDate || typed.fromDate}T${typed.toTime || '24:00'}`);
  if (!(fromMs >= 0)) return { field: 'fromDate', message: 'must be a date from 1970 on' };
  if (fromMs >= nowMs) return { field: 'fromDate', message: 'must not be in the future' };
  if (!(toMs < Date.UTC(2200, 0)))
    return { field: 'toDate', message: 'must be a date before 2200' };
  if (toMs > fromMs) return { fromMs, toMs };
  const field = (typed.toDate || typed.fromDate) === typed.fromDate ? 'toTime' : 'toDate';
  return { field, message: 'must be after the start' };
}
