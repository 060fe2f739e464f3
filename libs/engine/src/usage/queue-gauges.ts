import { PRIORITIES, type Priority, type PriorityCounts } from '@spillway/contracts';

const none = (): Record<Priority, number> => ({ high: 0, normal: 0, low: 0 });

/** One policy's calls that wait in a queue now, and those that hold a slot, by priority. */
export class QueueGauges {
  readonly waiting = none();
  readonly running = none();

  get isIdle(): boolean {
    return PRIORITIES.every((priority) => this.waiting[priority] + this.running[priority] === 0);
  }

  /** Raises the peaks of a second to the present figures. */
  notePeaks(peaks: Record<string, PriorityCounts>): void {
    for (const priority of PRIORITIES) {
      const waiting = this.waiting[priority];
      const running = this.running[priority];
      if (waiting + running === 0) continue;
      const peak = (peaks[priority] ??= {});
      if (waiting > (peak.waiting ?? 0)) peak.waiting = waiting;
      if (running > (peak.running ?? 0)) peak.running = running;
    }
  }
}
