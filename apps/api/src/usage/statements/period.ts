import type { StatementQuery } from '@spillway/contracts';
import { Problem } from '../../platform';
import { DAY } from '../storage/layout';
import {
  addDays,
  billingPeriodAround,
  dayAt,
  lastDayOf,
  secondsOfDays,
  type Seconds,
} from './calendar';
import { rowsOfDays, type RowRange } from './statements.store';

const HALF_A_MONTH_DAYS = 14;

export interface StatementPeriod extends Seconds {
  policy: string;
  timeZone: string;
  firstDay: string;
  lastDay: string;
  /** Chosen by day or by instant, never both: a policy's zone may have changed since they were written. */
  rows: RowRange;
}

export function assertOnePeriod({ month, from, to }: StatementQuery): void {
  if (month !== undefined && (from ?? to) !== undefined)
    throw Problem.invalidField('month', 'cannot be given together with "from" or "to"');
  if (from === undefined && to !== undefined)
    throw Problem.invalidField('from', 'must be given together with "to"');
  if (from === undefined) return;
  const last = to ?? dayAt(Date.now() + DAY * 1000);
  if (from > last)
    throw Problem.invalidField('from', `must not be after ${to === undefined ? 'today' : '"to"'}`);
  for (const [field, day] of Object.entries({ from, to: last })) {
    if (day < '1970' || day >= '2200')
      throw Problem.invalidField(field, 'must be from 1970 to 2199');
  }
}

export interface BillingCycle {
  anchor: string;
  /** The day on which its periods are said to start, whichever day a policy's own clocks show. */
  dayOfMonth: number;
}

/**
 * Zones may disagree on an anchor's date, and so on the month in which a period starts. The latest
 * date holds for all, since a period that starts on the 1st somewhere lies mostly in that month.
 */
export function billingCycleOf(anchor: string, timeZones: string[]): BillingCycle {
  const days = ['UTC', ...timeZones].map((timeZone) => dayAt(Date.parse(anchor), timeZone));
  return { anchor, dayOfMonth: Number(days.sort().at(-1)!.slice(-2)) };
}

/** The time that a query means, on one policy's calendar. `cycle` is that of its one customer. */
export function periodOf(
  { month, from, to }: StatementQuery,
  policy: string,
  timeZone: string,
  cycle: BillingCycle | undefined,
): StatementPeriod {
  const today = dayAt(Date.now(), timeZone);
  if (from !== undefined || cycle === undefined) {
    const named = month ?? today.slice(0, 7);
    const [firstDay, lastDay] = from ? [from, to ?? today] : [`${named}-01`, lastDayOf(named)];
    const seconds = secondsOfDays(firstDay, lastDay, timeZone);
    const rows = rowsOfDays(policy, firstDay, lastDay);
    return { policy, timeZone, firstDay, lastDay, ...seconds, rows };
  }
  // A period's ends differ between zones by a few days at most, so all agree on its middle.
  const withinMs = month
    ? Date.parse(addDays(`${month}-01`, cycle.dayOfMonth + HALF_A_MONTH_DAYS))
    : Date.now();
  const seconds = billingPeriodAround(Math.floor(withinMs / 1000), timeZone, cycle.anchor);
  const firstDay = dayAt(seconds.from * 1000, timeZone);
  const lastDay = dayAt((seconds.to - 1) * 1000, timeZone);
  const rows = {
    ...rowsOfDays(policy, addDays(firstDay, -2), addDays(lastDay, 2)),
    fromSecond: seconds.from,
    toSecond: seconds.to,
  };
  return { policy, timeZone, firstDay, lastDay, ...seconds, rows };
}
