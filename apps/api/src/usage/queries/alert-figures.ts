import { addHistograms } from '@spillway/contracts';
import type { Cell } from '../storage/cell';
import { minuteOf } from '../storage/layout';
import * as t from '../storage/tally';

const cellTally = t.newTally();

/**
 * The few figures that alerts go by. A tenth the size of a Summary, so every key can have one.
 * Calls that another limit refused are left out: that limit's own key is the one to alert on.
 */
export class AlertFigures {
  calls = 0;
  rejected = 0;
  /** In millionths. */
  peakUsed = 0;
  /** By `WAIT_BOUNDS_MS`, if any call waited. */
  waits: number[] | undefined;
  label = '';
  private lastSeen = 0;
  private summedMinutes = 0;
  private lastSummedMinute = 0;
  /** Those in which a single second was exhausted. */
  private minutes: number[] | undefined;

  /** Right for a range of whole minutes, in which single seconds come only from the journal. */
  get exhaustedMinutes(): number {
    const later = this.minutes?.filter((minute) => minute > this.lastSummedMinute);
    return this.summedMinutes + (later?.length ?? 0);
  }

  add(cell: Cell): void {
    const tally = cell.addTo(t.clearTally(cellTally));
    this.calls += t.decisionsOf(tally);
    this.rejected += t.refusedOf(tally);
    this.peakUsed = Math.max(this.peakUsed, tally[t.PEAK_USED]!);
    if (tally[t.WAITED]) this.waits = addHistograms(this.waits, t.waitsOf(tally));

    const seen = cell.summed ? tally[t.LAST_SEEN]! : cell.second;
    if (seen > this.lastSeen) [this.lastSeen, this.label] = [seen, cell.label()];
    if (!cell.exhausted) return;
    if (cell.summed) {
      this.summedMinutes += tally[t.EXHAUSTED_MINUTES]!;
      this.lastSummedMinute = Math.max(this.lastSummedMinute, minuteOf(tally[t.LAST_EXHAUSTED]!));
    } else if (!this.minutes) this.minutes = [minuteOf(seen)];
    else if (!this.minutes.includes(minuteOf(seen))) this.minutes.push(minuteOf(seen));
  }
}
