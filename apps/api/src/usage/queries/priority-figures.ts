import { PRIORITIES, type Priority, type PriorityFigures } from '@spillway/contracts';
import { notesOf } from '../storage/notes';
import type { Tally } from '../storage/tally';
import { percentilesOf, waitPercentileOf } from './figures';

/** The sums of one priority. `waiting` and `running` add up each instance's peak in each second. */
export function prioritySumsOf(
  tally: Tally,
  priority: Priority,
): Record<'waited' | 'waitedUs' | 'waiting' | 'running', number> & { waits: number[] } {
  const sums = { waited: 0, waitedUs: 0, waiting: 0, running: 0, waits: [] as number[] };
  for (const note of notesOf(tally, 'priority')) {
    if (note.priority !== priority) continue;
    if (typeof note.figure === 'number') sums.waits[note.figure] = note.count;
    else sums[note.figure] = note.count;
  }
  return sums;
}

/** Only the priorities whose calls waited or held slots, highest first. */
export function priorityFiguresOf(tally: Tally, seconds: number): PriorityFigures[] {
  return PRIORITIES.flatMap((priority) => {
    const { waited, waitedUs, waiting, running, waits } = prioritySumsOf(tally, priority);
    if (waited + waiting + running === 0) return [];
    const percentiles = percentilesOf((percentile) => waitPercentileOf(waits, percentile));
    return {
      priority,
      waited,
      waitMs: percentiles && { ...percentiles, mean: waitedUs / 1000 / waited },
      meanWaiting: waiting / Math.max(1, seconds),
      meanRunning: running / Math.max(1, seconds),
    };
  });
}
