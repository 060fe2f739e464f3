import { toMicroseconds, type Calendar } from '@spillway/bucket';

/** Below this, a difference from the wall clock is noise in reading the two. */
const CLOCK_STEP_US = 50_000;

/**
 * Epoch microseconds as of start-up, and monotonic from then on. When the wall clock is set, only
 * the calendar follows: quotas reset on time, and no bucket refills by the step.
 */
export class LedgerClock {
  readonly calendar: Calendar = { epochOffsetUs: 0 };
  private readonly originMs = Date.now() - performance.now();

  nowUs(): number {
    return toMicroseconds(this.originMs + performance.now());
  }

  followWallClock(): void {
    const offsetUs = toMicroseconds(Date.now()) - this.nowUs();
    if (Math.abs(offsetUs - this.calendar.epochOffsetUs) > CLOCK_STEP_US) {
      this.calendar.epochOffsetUs = offsetUs;
    }
  }
}
