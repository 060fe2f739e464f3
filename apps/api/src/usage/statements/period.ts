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

/** The time that a query means, on one policy's calendar. `anchor` is that of its one customer. */
export function periodOf(
  { month, from, to }: StatementQuery,
  policy: string,
  timeZone: string,
  anchor: string | undefined,
): StatementPeriod {
  const today = dayAt(Date.now(), timeZone);
  if (from !== undefined || anchor === undefined) {
    const named = month ?? today.slice(0, 7);
    const [firstDay, lastDay] = from ? [from, to ?? today] : [`${named}-01`, lastDayOf(named)];
    const seconds = secondsOfDays(firstDay, lastDay, timeZone);
    const rows = rowsOfDays(policy, firstDay, lastDay);
    return { policy, timeZone, firstDay, lastDay, ...seconds, rows };
  }
  // The period that starts in a month holds that month's last second.
  const within = month
    ? secondsOfDays(lastDayOf(month), lastDayOf(month), timeZone).to - 1
    : Math.floor(Date.now() / 1000);
  const seconds = billingPeriodAround(within, timeZone, anchor);
  const firstDay = dayAt(seconds.from * 1000, timeZone);
  const lastDay = dayAt((seconds.to - 1) * 1000, timeZone);
  const rows = {
    ...rowsOfDays(policy, addDays(firstDay, -2), addDays(lastDay, 2)),
    fromSecond: seconds.from,
    toSecond: seconds.to,
  };
  return { policy, timeZone, firstDay, lastDay, ...seconds, rows };
}
