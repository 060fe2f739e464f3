import type { Statement } from '@spillway/contracts';
import type { Option } from '../../ui/fields';

/** This month and those before it. */
export function monthsBack(count: number, nowMs: number): Option[] {
  const now = new Date(nowMs);
  return Array.from({ length: count }, (_, back) => {
    const first = new Date(Date.UTC(now.getFullYear(), now.getMonth() - back));
    return {
      value: first.toISOString().slice(0, 7),
      label: first.toLocaleDateString('en', { month: 'long', year: 'numeric', timeZone: 'UTC' }),
    };
  });
}

/** On its policy's calendar. Whole days are named with the last included. */
function periodInWords({ from, to, timeZone }: Statement['periods'][number]): string {
  const clock = new Intl.DateTimeFormat('en', { timeZone, timeStyle: 'medium', hourCycle: 'h23' });
  const [fromMs, toMs] = [Date.parse(from), Date.parse(to)];
  const isWholeDays = [fromMs, toMs].every((time) => clock.format(time) === '00:00:00');
  const format = new Intl.DateTimeFormat('en', {
    timeZone,
    dateStyle: 'medium',
    ...(!isWholeDays && { timeStyle: 'short', hourCycle: 'h23' }),
  });
  return `${format.format(fromMs)} – ${format.format(isWholeDays ? toMs - 1 : toMs)} (${timeZone})`;
}

export function periodsInWords(periods: Statement['periods']): string {
  return [...new Set(periods.map(periodInWords))].join('; ');
}
