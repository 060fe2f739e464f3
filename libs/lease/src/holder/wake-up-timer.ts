import { TUNING } from '../tuning';

/**
 * Asks the embedder for one wake-up at a time, and keeps a clock that stands still while that
 * wake-up is overdue. Time-outs run on that clock, so an instance's own pause is not an outage.
 */
export class WakeUpTimer {
  private dueUs = Infinity;
  private pausedUs = 0;

  constructor(private readonly wakeAt: (atUs: number) => void) {}

  set(atUs: number, nowUs: number): void {
    const dueUs = Math.max(atUs, nowUs);
    if (dueUs >= this.dueUs) return;
    this.dueUs = dueUs;
    this.wakeAt(dueUs);
  }

  rang(nowUs: number): void {
    this.pausedUs = nowUs - this.runningUs(nowUs);
    this.dueUs = Infinity;
  }

  runningUs(nowUs: number): number {
    return Math.min(nowUs, this.dueUs + TUNING.timerSlackUs) - this.pausedUs;
  }
}
