import type { Cell } from './cell';
import { minuteOf } from './layout';
import {
  addValue,
  EXHAUSTED_MINUTES,
  EXHAUSTED_SECONDS,
  LAST_EXHAUSTED,
  LAST_SEEN,
  newNotedTally,
  type Tally,
} from './tally';

/** Counts exhausted seconds into a tally, except those that it has counted already. */
export function countExhausted(
  tally: Tally,
  seconds: Iterable<number>,
  counted: Iterable<number> = [],
): void {
  const knownSeconds = new Set(counted);
  const knownMinutes = new Set([...knownSeconds].map(minuteOf));
  for (const second of seconds) {
    if (knownSeconds.has(second)) continue;
    tally[EXHAUSTED_SECONDS]!++;
    if (!knownMinutes.has(minuteOf(second))) tally[EXHAUSTED_MINUTES]!++;
    addValue(tally, LAST_EXHAUSTED, second);
    knownSeconds.add(second);
    knownMinutes.add(minuteOf(second));
  }
}

/** Adds up cells of any step, and keeps the label of the latest. */
export class Summary {
  label = '';
  private readonly sums = newNotedTally();
  private exhaustedSeconds: Set<number> | undefined;
  private summedFrom = Infinity;

  add(cell: Cell): void {
    const { sums } = this;
    const seenBefore = sums[LAST_SEEN]!;
    cell.addTo(sums);
    if (cell.summed) this.summedFrom = Math.min(this.summedFrom, cell.second);
    else if (!cell.empty) addValue(sums, LAST_SEEN, cell.second);
    if (!cell.summed && cell.exhausted) (this.exhaustedSeconds ??= new Set()).add(cell.second);
    // An instance may have reported no call, and has a name all the same.
    if (sums[LAST_SEEN]! > seenBefore || seenBefore === 0) this.label = cell.label();
  }

  /** Read it once every cell is added. */
  get tally(): Tally {
    if (!this.exhaustedSeconds) return this.sums;
    // Whether the blocks have counted a second among theirs is unknown, so it waits for the rollup.
    const last = this.sums[LAST_EXHAUSTED]!;
    countExhausted(
      this.sums,
      [...this.exhaustedSeconds].filter((second) => second > last || second < this.summedFrom),
      [last],
    );
    this.exhaustedSeconds = undefined;
    return this.sums;
  }
}

export function newSummary(): Summary {
  return new Summary();
}
